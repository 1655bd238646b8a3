package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/google/uuid"
	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"

	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/remote"
	"oarlock/internal/run/mirror"
	"oarlock/internal/text"
)

const (
	Unreachable problem.Code = "cluster_unreachable"
	NoWorkflow  problem.Code = "cluster_has_no_run" // the run is on record as live, and no workflow drives it
)

const (
	// dialPatience is how long to wait before reporting that no server answers.
	dialPatience = 5 * time.Second
	// callPatience bounds each call once connected. To cut a busy server's calls short only adds to its work.
	callPatience = 20 * time.Second
)

// server is a connection to one namespace.
type server struct {
	client.Client
	address, namespace string
	large              largePayloads
}

// connect takes the address, and the namespace if it is known, from c, and the rest from Temporal's own settings.
func connect(ctx context.Context, c mirror.Cluster, identity string, logs slog.Handler) (*server, error) {
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return nil, problem.New(problem.InvalidInput, "cannot read Temporal's settings: %w", err).
			WithHint("correct the TEMPORAL_* variables, or the file that `temporal config list` reads")
	}
	options.HostPort, options.Identity, options.DataConverter = c.Address, identity, dataConverter()
	options.Logger = log.NewStructuredLogger(slog.New(logs))
	options.Namespace = cmp.Or(c.Namespace, options.Namespace, client.DefaultNamespace)
	s := &server{address: c.Address, namespace: options.Namespace}
	options.ExternalStorage = converter.ExternalStorage{Drivers: []converter.StorageDriver{&s.large}, PayloadSizeThreshold: maxPayload}
	dialing, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	if s.Client, err = client.DialContext(dialing, options); err != nil {
		return nil, s.explain(err)
	}
	if err := s.ping(ctx, callPatience); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *server) ping(ctx context.Context, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := s.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: s.namespace})
	return s.explain(err)
}

// explain makes a problem of a failed call.
func (s *server) explain(err error) error {
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[*serviceerror.NamespaceNotFound](err); ok {
		return problem.New(Unreachable, "the Temporal server at %s has no namespace %q", s.address, s.namespace).
			WithHint("name one that it has in TEMPORAL_NAMESPACE")
	}
	return problem.New(Unreachable, "cannot use the Temporal server at %s: %s", s.address, text.Line(err.Error(), 400)).
		WithHint("check the address, and TEMPORAL_API_KEY and TEMPORAL_TLS_* if it needs them; or start one with: temporal server start-dev")
}

func notFound(err error) bool {
	_, ok := errors.AsType[*serviceerror.NotFound](err)
	return ok
}

// signal sends to one execution of a run, or with "" to its latest.
func (s *server) signal(ctx context.Context, uuid, execution, name string, value any) error {
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	return s.SignalWorkflow(ctx, workflowID(uuid), execution, name, value)
}

func (s *server) describe(ctx context.Context, uuid string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	return s.WorkflowService().DescribeWorkflowExecution(ctx, &workflowservice.DescribeWorkflowExecutionRequest{
		Namespace: s.namespace, Execution: &commonpb.WorkflowExecution{WorkflowId: workflowID(uuid)},
	})
}

func dataConverter() converter.DataConverter {
	return converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), largeOnly{converter.NewZlibCodec(converter.ZlibCodecOptions{})})
}

// largeOnly compresses what a plan of thousands of tasks makes, and leaves the rest readable in Temporal's own tools.
type largeOnly struct{ converter.PayloadCodec }

func (c largeOnly) Encode(payloads []*commonpb.Payload) ([]*commonpb.Payload, error) {
	const large = 64 << 10
	for _, p := range payloads {
		if len(p.GetData()) > large {
			return c.PayloadCodec.Encode(payloads)
		}
	}
	return payloads, nil
}

// poolRef is made by the first to use a remote for a cluster.
const poolRef = git.OwnRefs + "pool"

// findPool returns "" for a remote that no cluster has used.
func findPool(ctx context.Context, r remote.Remote) (pool, error) {
	refs, err := r.Refs(ctx, poolRef)
	return pool(fmt.Sprintf("%.16s", refs[poolRef])), err
}

func ensurePool(ctx context.Context, r remote.Remote) (pool, error) {
	if p, err := findPool(ctx, r); p != "" || err != nil {
		return p, err
	}
	commit, _, err := r.WriteData(ctx, remote.DataCommit{Message: "oarlock pool " + uuid.NewString()})
	if err != nil {
		return "", err
	}
	failure := r.Push(ctx, remote.Update{Ref: poolRef, To: commit, Lease: new("")})
	if p, err := findPool(ctx, r); p != "" || err != nil {
		return p, err
	}
	return "", failure
}
