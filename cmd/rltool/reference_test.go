package main

import (
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rltool/rltool/internal/testkit"
)

var update = flag.Bool("update", false, "write docs/commands.md again")

// describeCommands explains a flag at the first command that has it, and after that only names it.
func describeCommands(t *testing.T, page *strings.Builder, parent *cobra.Command, explained map[string]bool) {
	for _, cmd := range parent.Commands() {
		if cmd.HasSubCommands() {
			describeCommands(t, page, cmd, explained)
			continue
		}
		if cmd.Example == "" {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		about := cmd.Long
		if about == "" {
			about = cmd.Short + "."
		}
		examples := strings.ReplaceAll(cmd.Example, "  rltool", "rltool")
		usage := strings.TrimSuffix(cmd.UseLine(), " [flags]")
		fmt.Fprintf(page, "\n## %s\n\n%s\n\n```sh\n%s\n```\n", usage, about, examples)
		var rows, again []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			text := strings.NewReplacer("|", `\|`, "<", `\<`).Replace(f.Usage)
			if !strings.Contains(" 0 0s false [] ", " "+f.DefValue+" ") && f.DefValue != "" {
				text += " (default `" + f.DefValue + "`)"
			}
			if row := fmt.Sprintf("| `--%s` | %s |\n", f.Name, text); explained[row] {
				again = append(again, "`--"+f.Name+"`")
			} else {
				rows, explained[row] = append(rows, row), true
			}
		})
		if rows != nil {
			fmt.Fprintf(page, "\n| Flag | Meaning |\n|---|---|\n%s", strings.Join(rows, ""))
		}
		if again != nil {
			fmt.Fprintf(page, "\nAs above: %s.\n", strings.Join(again, ", "))
		}
	}
}

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Commands\n\n" +
		"This page is generated from the commands: `go test ./cmd/rltool -run CommandReference -update`.\n")
	describeCommands(t, &page, rootCommand(), map[string]bool{})
	path := filepath.Join(testkit.Root(), "docs", "commands.md")
	if *update {
		write(t, path, page.String())
	}
	if read(path) != page.String() {
		t.Error("docs/commands.md is out of date; run this test with -update")
	}
}
