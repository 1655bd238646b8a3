//go:build e2e

package mockgithub

import "oarlock/internal/testkit"

func installGH(w *testkit.World, server string) {
	w.T.Helper()
	w.Link("gh")
	w.Env = append(w.Env, "HTTP_PROXY="+server, "http_proxy="+server, "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1")
}
