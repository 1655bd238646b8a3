package web_test

import (
	"regexp"
	"testing"

	"oarlock/internal/testkit"
)

func TestLongIDsHaveLabelsOfTheirOwn(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	w.Write("../plan.yaml", `name: wide
tasks:
- {id: migrate, each: [packages-cart-src-components-index, packages-auth-src-components-index, packages-auth-lib-components-index], run: 'false'}
`)
	w.Run("run", "../plan.yaml")
	labels := map[string]bool{}
	for _, match := range regexp.MustCompile(`y="23">([^<]*)`).FindAllStringSubmatch(serve(w).get("/runs/wide"), -1) {
		labels[match[1]] = true
	}
	testkit.Equal(t, "different labels", len(labels), 3)
}

func TestRepositoriesWithOneFolderNameAreToldApart(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	c := serve(w)
	for _, folder := range []string{"work/shop", "play/shop", "blog"} {
		w.Git("init", "-q", "../"+folder)
		w.In("../"+folder).OK("start", "--name", "bad", "--", "false")
		w.In("../"+folder).Run("wait", "bad")
	}
	for _, path := range []string{"/", "/jobs"} {
		testkit.Contains(t, c.read(path), "in work/shop", "in play/shop", "in blog")
	}
}
