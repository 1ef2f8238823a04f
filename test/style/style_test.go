// Package style_test keeps the rules of style that no linter has.
package style_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
)

// hidesAnEffect reports whether the header of an if or a switch changes anything but err.
func hidesAnEffect(header ast.Stmt) bool {
	assignment, isAssignment := header.(*ast.AssignStmt)
	if !isAssignment {
		return header != nil
	}
	return assignment.Tok != token.DEFINE && slices.ContainsFunc(assignment.Lhs, func(target ast.Expr) bool {
		name := types.ExprString(target)
		return name != "err" && name != "_"
	})
}

// assignsSeveralValues is false for a swap, which needs one statement.
func assignsSeveralValues(assignment *ast.AssignStmt) bool {
	if assignment.Tok == token.DEFINE || len(assignment.Rhs) < 2 {
		return false
	}
	left, right := assignment.Lhs, assignment.Rhs
	isSwap := len(left) == 2 && types.ExprString(left[0]) == types.ExprString(right[1]) && types.ExprString(left[1]) == types.ExprString(right[0])
	return !isSwap
}

// crowdedLines returns where a file has more than one effect on a line.
func crowdedLines(positions *token.FileSet, file *ast.File) (found []string) {
	ast.Inspect(file, func(node ast.Node) bool {
		crowded := false
		switch node := node.(type) {
		case *ast.IfStmt:
			crowded = hidesAnEffect(node.Init)
		case *ast.SwitchStmt:
			crowded = hidesAnEffect(node.Init)
		case *ast.BlockStmt:
			found = append(found, tupleAssignments(positions, node.List)...)
		case *ast.CaseClause:
			found = append(found, tupleAssignments(positions, node.Body)...)
		case *ast.CommClause:
			found = append(found, tupleAssignments(positions, node.Body)...)
		}
		if crowded {
			found = append(found, positions.Position(node.Pos()).String())
		}
		return true
	})
	return found
}

func tupleAssignments(positions *token.FileSet, statements []ast.Stmt) (found []string) {
	for _, statement := range statements {
		if assignment, ok := statement.(*ast.AssignStmt); ok && assignsSeveralValues(assignment) {
			found = append(found, positions.Position(assignment.Pos()).String())
		}
	}
	return found
}

func TestEachLineHasOneEffect(t *testing.T) {
	g := NewWithT(t)
	positions := token.NewFileSet()
	var checked int
	g.Expect(filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "bin", "dist"}, entry.Name()):
			return fs.SkipDir
		case filepath.Ext(path) != ".go":
			return nil
		}
		file, err := parser.ParseFile(positions, path, nil, parser.ParseComments)
		if err != nil || ast.IsGenerated(file) {
			return err
		}
		checked++
		for _, line := range crowdedLines(positions, file) {
			t.Errorf("%s: give each assignment a statement of its own", line)
		}
		return nil
	})).To(Succeed())
	g.Expect(checked).NotTo(BeZero())
}

func TestTheCheckTellsCrowdedLinesFromPlainOnes(t *testing.T) {
	for statement, want := range map[string]int{
		"if a = f(); a {}": 1, "if a++; b {}": 1, "switch a, err = f(); {}": 1, "a, b = 1, 2": 1,
		"if err = f(); a {}": 0, "if a := f(); a {}": 0, "a, b = f()": 0, "a, b = b, a": 0,
	} {
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, "", "package p; func _() {"+statement+"}", 0)
		g := NewWithT(t)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(crowdedLines(positions, file)).To(HaveLen(want), statement)
	}
}
