package flyway_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestTheExportedAPIIsKept(t *testing.T) {
	packages := libraryPackages(t)
	compiled := map[string]string{}
	for _, row := range goList(t, append([]string{"-export", "-deps", "-f", "{{.ImportPath}} {{.Export}} ."}, packages...)...) {
		compiled[row[0]] = row[1]
	}
	load := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	var lines []string
	for _, path := range packages {
		pkg, err := load.Import(path)
		testutil.Check(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				lines = append(lines, describe(pkg.Name()+"."+name, object)...)
			}
		}
	}
	testutil.KeepListing(t, "testdata/api.txt", lines)
}

// describe has a line for each thing about a name that a program may rely on.
func describe(name string, object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("%s const %s = %s", name, spell(object.Type()), object.Val().ExactString())}
	case *types.TypeName:
		if named, ok := object.Type().(*types.Named); ok {
			return describeType(name, named)
		}
		// A type from an internal package has no other public name, so it is listed under this one.
		target := types.Unalias(object.Type())
		if named, ok := target.(*types.Named); ok && strings.Contains(named.Obj().Pkg().Path(), "/internal/") {
			return describeType(name, named)
		}
		return []string{name + " = " + spell(target)}
	default:
		return []string{name + " " + spell(object.Type())}
	}
}

func describeType(name string, named *types.Named) []string {
	var lines []string
	if fields, ok := named.Underlying().(*types.Struct); ok {
		lines = append(lines, name+" struct")
		for i := range fields.NumFields() {
			if f := fields.Field(i); f.Exported() {
				lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s.%s %s %s", name, f.Name(), spell(f.Type()), fields.Tag(i))))
			}
		}
	} else {
		// An interface is one line, because a new method breaks whoever implements it.
		lines = append(lines, name+" type "+spell(named.Underlying()))
	}
	for method := range named.Methods() {
		if method.Exported() {
			receiver := spell(method.Signature().Recv().Type())
			lines = append(lines, fmt.Sprintf("%s.%s (%s) %s", name, method.Name(), receiver, spell(method.Type())))
		}
	}
	return lines
}

// spell leaves out the names of parameters, which may change.
func spell(t types.Type) string {
	join := func(tuple *types.Tuple) string {
		var all []string
		for v := range tuple.Variables() {
			all = append(all, spell(v.Type()))
		}
		return strings.Join(all, ", ")
	}
	switch t := t.(type) {
	case *types.Signature:
		return fmt.Sprintf("func(%s%s) (%s)", join(t.Params()), map[bool]string{true: "..."}[t.Variadic()], join(t.Results()))
	case *types.Interface:
		var methods []string
		for m := range t.Methods() {
			methods = append(methods, m.Name()+" "+spell(m.Type()))
		}
		return "interface{" + strings.Join(methods, "; ") + "}"
	default:
		return types.TypeString(t, (*types.Package).Name)
	}
}
