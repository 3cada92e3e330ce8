package phrase

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A probe is a value that shows which one it is, and the verb that it was printed with.
type probe int

func (p probe) Format(f fmt.State, verb rune) {
	fmt.Fprintf(f, "«%d%s»", int(p), fmt.FormatString(f, verb))
}

// valuesOf returns the values that a format prints, sorted and each once.
func valuesOf(format string) []string {
	probes := make([]any, 12)
	for i := range probes {
		probes[i] = probe(i)
	}
	text, _, _ := strings.Cut(fmt.Sprintf(format, probes...), "%!(EXTRA")
	values := regexp.MustCompile("«.*?»|%!").FindAllString(text, -1)
	slices.Sort(values)
	return slices.Compact(values)
}

func TestEveryLanguageHasEveryPhraseWithTheSameValues(t *testing.T) {
	want := English.formats()
	for _, language := range Languages() {
		formats := language.formats()
		if len(formats) == 0 {
			t.Fatalf("%s.json cannot be read", language)
		}
		for key, format := range want {
			if formats[key] == "" {
				t.Errorf("%s.json lacks %s", language, key)
			} else if got := valuesOf(formats[key]); !slices.Equal(got, valuesOf(format)) {
				t.Errorf("%s.json: %s prints %v, and the English prints %v", language, key, got, valuesOf(format))
			}
		}
		for key := range formats {
			if want[key] == "" {
				t.Errorf("only %s.json has %s", language, key)
			}
		}
	}
}

func TestTheCodeUsesExactlyTheCataloguesKeys(t *testing.T) {
	formats := English.formats()
	unused := maps.Clone(formats)
	for place, call := range callsOfSay(t) {
		key, _ := strconv.Unquote(call.Args[0].(*ast.BasicLit).Value)
		delete(unused, key)
		if formats[key] == "" {
			t.Errorf("%s: there is no phrase %s", place, key)
		} else if want := len(valuesOf(formats[key])); len(call.Args)-1 != want {
			t.Errorf("%s: %s takes %d values", place, key, want)
		}
	}
	for key := range unused {
		t.Errorf("nothing says %s", key)
	}
}

// callsOfSay returns, by their places, the calls of any Say whose first argument looks like a key.
func callsOfSay(t *testing.T) map[string]*ast.CallExpr {
	calls := map[string]*ast.CallExpr{}
	places := token.NewFileSet()
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(places, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok && saysKey(call) {
				calls[places.Position(call.Pos()).String()] = call
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return calls
}

var keyLiteral = regexp.MustCompile(`^"[a-z]+(\.[a-z_]+)+"$`)

func saysKey(call *ast.CallExpr) bool {
	method, ok := call.Fun.(*ast.SelectorExpr)
	if !ok || method.Sel.Name != "Say" || len(call.Args) == 0 {
		return false
	}
	literal, ok := call.Args[0].(*ast.BasicLit)
	return ok && keyLiteral.MatchString(literal.Value)
}
