package mockgithub

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/validator"
)

//go:embed schema.graphql
var schemaText string

var schema = sync.OnceValue(func() *ast.Schema { return gqlparser.MustLoadSchema(&ast.Source{Input: schemaText}) })

// GitHub's limits on a query.
const (
	maxPage  = 100
	maxNodes = 500_000
)

// object is a value of the schema. A field may be a resolver, and a resolver may return a failure.
type object = map[string]any

type resolver = func(args object) any

// connection is a list that comes in pages. A plain []object will do for one that has no more fields.
type connection struct {
	nodes []object
	more  object
}

type failure struct {
	Type    string `json:"type,omitempty"`
	Path    []any  `json:"path,omitempty"`
	Message string `json:"message"`
}

func objects[T any](items []T, of func(T) object) []object {
	all := []object{}
	for _, item := range items {
		all = append(all, of(item))
	}
	return all
}

// execution is one request.
type execution struct {
	*Server
	variables object
	failures  []failure
}

func (s *Server) graphQL(body []byte) object {
	e := execution{Server: s}
	operation, err := e.parse(body)
	if err != nil {
		s.invalid = append(s.invalid, fmt.Sprintf("%v in %s", err, body))
		return object{"errors": []failure{{Message: err.Error()}}}
	}
	root, name := s.queries(), "Query"
	if operation.Operation == ast.Mutation {
		root, name = s.mutations(), "Mutation"
	}
	answer := object{"data": e.complete(root, name, operation.SelectionSet, nil)}
	if e.failures != nil {
		answer["errors"] = e.failures
	}
	return answer
}

func (e *execution) parse(body []byte) (*ast.OperationDefinition, error) {
	var request struct {
		Query     string
		Variables object
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return nil, err
	}
	document, invalid := gqlparser.LoadQueryWithRules(schema(), request.Query, nil)
	if invalid != nil {
		return nil, invalid
	}
	if len(document.Operations) != 1 {
		return nil, fmt.Errorf("%d operations", len(document.Operations))
	}
	operation := document.Operations[0]
	var err error
	if e.variables, err = validator.VariableValues(schema(), operation, request.Variables); err != nil {
		return nil, err
	}
	nodes, err := e.countNodes(operation.SelectionSet)
	if nodes > maxNodes {
		return nil, fmt.Errorf("the query asks for up to %d nodes, over the limit of %d", nodes, maxNodes)
	}
	return operation, err
}

// fields flattens the fragments that apply to a type, or all of them for "".
func fields(set ast.SelectionSet, typeName string) (all []*ast.Field) {
	within := func(condition string, set ast.SelectionSet) {
		if typeName == "" || condition == "" ||
			slices.ContainsFunc(schema().PossibleTypes[condition], func(d *ast.Definition) bool { return d.Name == typeName }) {
			all = append(all, fields(set, typeName)...)
		}
	}
	for _, selection := range set {
		switch s := selection.(type) {
		case *ast.Field:
			all = append(all, s)
		case *ast.InlineFragment:
			within(s.TypeCondition, s.SelectionSet)
		case *ast.FragmentSpread:
			within(s.Definition.TypeCondition, s.Definition.SelectionSet)
		}
	}
	return all
}

func isConnection(f *ast.Field) bool {
	return strings.HasSuffix(f.Definition.Type.Name(), "Connection")
}

// number reads an argument, which is an int64 in a query's text and a float64 among its variables.
func number(argument any) int {
	n, _ := strconv.ParseFloat(fmt.Sprint(argument), 64)
	return int(n)
}

func (e *execution) countNodes(set ast.SelectionSet) (total int, err error) {
	for _, f := range fields(set, "") {
		below, err := e.countNodes(f.SelectionSet)
		if err != nil {
			return 0, err
		}
		if !isConnection(f) {
			total += below
			continue
		}
		args := f.ArgumentMap(e.variables)
		size := number(args["first"]) + number(args["last"])
		lists := slices.ContainsFunc(fields(f.SelectionSet, ""), func(f *ast.Field) bool { return f.Name == "nodes" || f.Name == "edges" })
		switch {
		case args["first"] != nil && args["last"] != nil, lists && args["first"] == nil && args["last"] == nil:
			return 0, fmt.Errorf("the connection %s needs one of first and last", f.Name)
		case size < 0 || size > maxPage:
			return 0, fmt.Errorf("%d records of the connection %s are over the limit of %d", size, f.Name, maxPage)
		}
		total += size * (1 + below)
	}
	return total, nil
}

func (e *execution) complete(value any, typeName string, set ast.SelectionSet, path []any) any {
	switch v := value.(type) {
	case failure:
		v.Path = path
		e.failures = append(e.failures, v)
		return nil
	case []object:
		list := []any{}
		for i, element := range v {
			list = append(list, e.complete(element, typeName, set, slices.Concat(path, []any{i})))
		}
		return list
	case object:
		if v == nil {
			return nil
		}
		if own, ok := v["__typename"].(string); ok {
			typeName = own
		}
		return e.completeObject(v, typeName, set, path)
	}
	return value
}

func (e *execution) completeObject(o object, typeName string, set ast.SelectionSet, path []any) object {
	answer, all := object{}, fields(set, typeName)
	for _, f := range all {
		if _, done := answer[f.Alias]; done {
			continue
		}
		if f.Name == "__typename" {
			answer[f.Alias] = typeName
			continue
		}
		value, args := o[f.Name], f.ArgumentMap(e.variables)
		if resolve, ok := value.(resolver); ok {
			value = resolve(args)
		}
		if isConnection(f) {
			value = e.page(value, args)
		}
		if value == nil && f.Definition.Type.NonNull {
			e.invalid = append(e.invalid, fmt.Sprintf("the mock has no %s.%s", typeName, f.Name))
		}
		var below ast.SelectionSet
		for _, same := range all {
			if same.Alias == f.Alias {
				below = append(below, same.SelectionSet...)
			}
		}
		answer[f.Alias] = e.complete(value, f.Definition.Type.Name(), below, slices.Concat(path, []any{f.Alias}))
	}
	return answer
}

func (e *execution) page(value any, args object) any {
	c, ok := value.(connection)
	if nodes, isList := value.([]object); isList {
		c.nodes = nodes
	} else if !ok {
		return value
	}
	from, to := 0, len(c.nodes)
	if cursor, given := args["after"].(string); given {
		if _, err := fmt.Sscanf(cursor, "cursor%d", &from); err != nil {
			return failure{Type: "INVALID_CURSOR_ARGUMENTS", Message: cursor + " does not appear to be a valid cursor."}
		}
		from = min(from, to)
	}
	if args["last"] != nil {
		from = max(from, to-number(args["last"]))
	} else {
		to = min(to, from+min(number(args["first"]), e.pageSize))
	}
	nodes := c.nodes[from:to]
	page := object{
		"totalCount": len(c.nodes), "nodes": nodes, "pageInfo": object{"hasNextPage": to < len(c.nodes), "endCursor": fmt.Sprint("cursor", to)},
		"edges": objects(nodes, func(node object) object { return object{"node": node, "permission": node["permission"]} }),
	}
	maps.Copy(page, c.more)
	return page
}

// describeType is as much of introspection as gh uses to learn what the server has.
func describeType(args object) any {
	definition := schema().Types[fmt.Sprint(args["name"])]
	if definition == nil {
		return nil
	}
	return object{"fields": objects(definition.Fields, func(f *ast.FieldDefinition) object { return object{"name": f.Name} })}
}
