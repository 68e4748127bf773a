package toolbox

import (
	"context"
	"runtime"

	"github.com/rltool/rltool/internal/tools/workspace"
)

// An instance is the state of the user's own tools: a folder, and a session with each MCP server.
// Each episode has one. The box has another, for listing the tools and for what episodes share.
type instance struct {
	workspace *workspace.Workspace
	sessions  map[*server]*session
}

// instanceKey is the key of an episode's instance in its context.
type instanceKey struct{ box *Box }

// startSlots bounds the servers that start at once. Hundreds that start together would all be ready only at the end.
var startSlots = make(chan struct{}, runtime.NumCPU())

func newInstance(ctx context.Context) (*instance, error) {
	w, err := workspace.New(ctx)
	if err != nil {
		return nil, err
	}
	return &instance{workspace: w, sessions: map[*server]*session{}}, nil
}

func (i *instance) close() {
	for _, s := range i.sessions {
		s.close()
	}
	i.workspace.Close()
}

// openShared makes the box's own instance, when the first tool needs it.
func (b *Box) openShared(ctx context.Context) (err error) {
	if b.shared == nil {
		b.shared, err = newInstance(ctx)
	}
	return err
}

// beginInstance gives an episode an instance of its own.
func (b *Box) beginInstance(ctx context.Context) (episode context.Context, end func(), err error) {
	own := b.kept
	if own == nil {
		if own, err = b.startInstance(ctx); err != nil {
			return nil, nil, err
		}
	}
	end = own.close
	if b.keeps {
		b.kept = own
		end = func() {}
	}
	return context.WithValue(ctx, instanceKey{b}, own), end, nil
}

// startInstance starts the servers at once, since within a call their start would count against --tool-timeout.
func (b *Box) startInstance(ctx context.Context) (*instance, error) {
	own, err := newInstance(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range b.serversPerEpisode {
		own.sessions[s] = &session{server: s, workspace: own.workspace}
		if _, err := own.sessions[s].connect(ctx); err != nil {
			own.close()
			return nil, err
		}
	}
	return own, nil
}

// instanceOf returns the episode's instance, or the box's if it has none.
func (b *Box) instanceOf(ctx context.Context) *instance {
	if own, has := ctx.Value(instanceKey{b}).(*instance); has {
		return own
	}
	return b.shared
}

// sessionOf returns the episode's session with a server, or else the one that all episodes share.
func (b *Box) sessionOf(ctx context.Context, s *server) *session {
	if own := b.instanceOf(ctx).sessions[s]; own != nil {
		return own
	}
	return b.shared.sessions[s]
}

// PerEpisodeProcesses reports whether each episode keeps a server's process running.
func (b *Box) PerEpisodeProcesses() bool {
	for _, s := range b.serversPerEpisode {
		if s.argv != nil {
			return true
		}
	}
	return false
}
