package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"
	commonpb "go.temporal.io/api/common/v1"
	sdkpb "go.temporal.io/api/sdk/v1"
	"go.temporal.io/sdk/converter"

	"oarlock/internal/problem"
	"oarlock/internal/remote"
)

// maxPayload is the most that Temporal is given in one piece. It refuses 2 MiB, and 4 MiB for all of one decision,
// and the ids alone of 10,000 failed tasks come to more however they are compressed.
const maxPayload = 256 << 10

const payloadFile = "payload"

// largePayloads keeps whatever is larger on the remote, under a ref of its run that is named by its digest.
// The SDK calls it for all that it sends and receives, outside the workflow's code.
type largePayloads struct {
	remote remote.Remote // set before the first use of a run
}

func (*largePayloads) Name() string { return "remote" }
func (*largePayloads) Type() string { return "oarlock.git" }

func payloadRef(sum string) string { return "payloads/" + sum }

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func (s *largePayloads) Store(ctx converter.StorageDriverStoreContext, payloads []*commonpb.Payload) ([]converter.StorageDriverClaim, error) {
	target, _ := ctx.Target.(converter.StorageDriverWorkflowInfo)
	run, ok := strings.CutPrefix(target.WorkflowID, workflowID(""))
	if !ok {
		return nil, fmt.Errorf("a large payload belongs to no run: %v", ctx.Target)
	}
	claims := make([]converter.StorageDriverClaim, len(payloads))
	for i, p := range payloads {
		err := ctx.GetLimiter().Permit(ctx.Context, p, func() error {
			content, err := p.Marshal()
			if err != nil {
				return err
			}
			claims[i].ClaimData = map[string]string{"run": run, "sha256": digest(content)}
			return s.put(ctx.Context, runRef{UUID: run}, content)
		})
		if err != nil {
			return nil, err
		}
	}
	return claims, nil
}

func (s *largePayloads) put(ctx context.Context, r runRef, content []byte) error {
	commit, _, err := s.remote.WriteData(ctx, remote.DataCommit{Message: "A payload of the run's workflow", Files: map[string][]byte{payloadFile: content}})
	if err != nil {
		return err
	}
	return s.remote.Push(ctx, remote.Update{Ref: r.refs() + payloadRef(digest(content)), To: commit})
}

func (s *largePayloads) Retrieve(ctx converter.StorageDriverRetrieveContext, claims []converter.StorageDriverClaim) ([]*commonpb.Payload, error) {
	payloads := make([]*commonpb.Payload, len(claims))
	for i, claim := range claims {
		err := ctx.GetLimiter().Permit(ctx.Context, claim, func() (err error) {
			payloads[i], err = s.get(ctx.Context, claim.ClaimData)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return payloads, nil
}

func (s *largePayloads) get(ctx context.Context, claim map[string]string) (*commonpb.Payload, error) {
	r, sum := runRef{UUID: claim["run"]}, claim["sha256"]
	if _, err := hex.DecodeString(sum); err != nil || uuid.Validate(r.UUID) != nil {
		return nil, problem.New(problem.InvalidInput, "the run's history names a payload by %q, which is no digest of a run's", claim)
	}
	ref := r.refs() + payloadRef(sum)
	found, err := s.remote.Read(ctx, ref+":"+payloadFile)
	if err == nil && found[0].ID == "" {
		// A fetch fails if another has just made the ref, and with a * it does not if the remote lacks it.
		failure := s.remote.Fetch(ctx, r.refs(), r.refs(), payloadRef(sum)+"*")
		if found, err = s.remote.Read(ctx, ref+":"+payloadFile); err != nil || found[0].ID == "" {
			err = errors.Join(failure, err)
		}
	}
	if err != nil {
		return nil, err
	}
	if found[0].ID == "" || digest(found[0].Content) != sum {
		return nil, problem.New(problem.InvalidInput, "the remote %s no longer has %s, which the run's history needs", s.remote.Public(), ref).
			WithHint("push that ref to it from a clone that has it")
	}
	var p commonpb.Payload
	return &p, p.Unmarshal(found[0].Content)
}

// resolve does what the SDK does for a worker, for one who reads a history's events as they are.
func (s *largePayloads) resolve(ctx context.Context, in *commonpb.Payloads) (err error) {
	for i, p := range in.GetPayloads() {
		var reference sdkpb.ExternalStorageReference
		if string(p.GetMetadata()[converter.MetadataMessageType]) != string(reference.ProtoReflect().Descriptor().FullName()) {
			continue
		}
		if err = converter.GetDefaultDataConverter().FromPayload(p, &reference); err == nil {
			in.Payloads[i], err = s.get(ctx, reference.GetClaimData())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
