package main

import (
	"context"
	"fmt"
	"math"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/loopback"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/view/ui"
	"github.com/rltool/rltool/trainer"
)

func uiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui [RUN...]",
		Short: "Show live curves, groups and transcripts in a browser",
		Long: `Show live curves, groups and transcripts in a browser, for the named runs and sweeps.
With no name it has all that are under runs/ and sweeps/.

The page is served on this machine alone, and needs no network.`,
		Example: "  rltool ui\n  rltool ui first second --out report.html",
		Args:    arguments(0, math.MaxInt),
	}
	port := cmd.Flags().Uint16("port", 0, "the port on 127.0.0.1 (default: a free one)")
	out := cmd.Flags().String("out", "", "write one .html file to share, of the named runs or the newest")
	force := forceFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, names []string) (err error) {
		if kind := strings.ToLower(filepath.Ext(*out)); *out != "" && kind != ".html" && kind != ".htm" {
			return usage.Unknown("file type", *out, ".html")
		}
		if *out == "" {
			noteUnused(cmd, "is for a file of --out", "force")
		} else if err := refuseUnused(cmd, "is for the live page, and --out writes a file", "port"); err != nil {
			return err
		} else if err := checkDrawing(*out, *force, ui.IsReport); err != nil {
			return err
		}
		var dirs []run.Dir
		if len(names) > 0 || *out != "" {
			if dirs, err = findRunsAndSweeps(cmd, names); err != nil {
				return err
			}
		}
		if *out == "" {
			return servePage(cmd, ui.Handler(dirs), *port)
		}
		page, leftOut, err := ui.Report(dirs)
		if err != nil {
			return err
		}
		if leftOut > 0 {
			notice := fmt.Sprintf("To keep the file small, it lacks the episodes of %d steps. "+
				"Its curves are whole.", leftOut)
			display.New(cmd.ErrOrStderr()).Notice(notice)
		}
		return writeOutput(cmd, *out, page, "the report")
	}
	return cmd
}

func findRunsAndSweeps(cmd *cobra.Command, names []string) ([]run.Dir, error) {
	var sweeps []run.Dir
	var others []string
	for _, name := range names {
		if dir := run.Dir(filepath.Clean(name)); dir.IsSweep() {
			sweeps = append(sweeps, dir)
		} else {
			others = append(others, name)
		}
	}
	if sweeps != nil && others == nil {
		return sweeps, nil
	}
	runs, err := findWholeRuns(cmd, others)
	return append(runs, sweeps...), err
}

// servePageDuring serves a job's page once it has a folder, until stop is called. No fault of it ends the run.
func servePageDuring(cmd *cobra.Command, job *trainer.Job) (stop func()) {
	show := display.New(cmd.ErrOrStderr())
	ctx, cancel := context.WithCancel(cmd.Context())
	var serving sync.WaitGroup
	job.Began = func(folder string) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			show.Notice(fmt.Sprintf("The page cannot be served: %v", err))
			return
		}
		show.Printf("Watch the run at http://%s/", listener.Addr())
		serving.Go(func() { _ = loopback.Serve(ctx, listener, ui.Handler([]run.Dir{run.Dir(folder)})) })
	}
	return func() {
		cancel()
		serving.Wait()
	}
}

func servePage(cmd *cobra.Command, page http.Handler, port uint16) error {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return usage.Errorf("%w; give another --port, or none", err)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "http://%s/\n", listener.Addr())
	fmt.Fprintln(cmd.ErrOrStderr(), "Open that address in a browser. Ctrl-C stops.")
	return loopback.Serve(cmd.Context(), listener, page)
}
