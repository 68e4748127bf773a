// Package anp speaks the Agent Network Protocol: it offers described agents' methods as tools, and describes the
// trained agent.
package anp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/internal/tools/peer"
	"github.com/rltool/rltool/rollout"
)

// Toolmaker opens anp:URL.
var Toolmaker = kit.Maker{Argument: "URL", Open: open}

const listPath = "/.well-known/agent-descriptions"

const (
	maxPages     = 10
	maxDocuments = 100
	maxTools     = 64
	maxNotices   = 10
)

// A document is a page of a discovery list, or else an agent's description.
type document struct {
	Items []struct {
		ID string `json:"@id"`
	}
	Next string

	Name       string
	Interfaces []offer
	Servers    []server
}

// An offer is one of a description's interfaces.
type offer struct {
	Protocol, URL      string
	HumanAuthorization bool
	// Content is the specification's name for an inline document, and Definition the Python SDK's.
	Content, Definition json.RawMessage
}

// A crawl gathers the tools behind one address.
type crawl struct {
	peer    *peer.Peer
	tools   []rollout.Tool
	visited []string
	// leftOut says what could not be used, and why.
	leftOut []string
}

func open(ctx context.Context, argument string, setting kit.Setting) (kit.Kit, error) {
	p, err := peer.New("anp", argument)
	if err != nil {
		return kit.Kit{}, err
	}
	c := &crawl{peer: p}
	err = c.start(ctx)
	if len(c.leftOut) > maxNotices {
		c.leftOut = append(c.leftOut[:maxNotices], fmt.Sprint(len(c.leftOut)-maxNotices, " more"))
	}
	if err == nil && c.tools == nil {
		lines := append([]string{"it offers no OpenRPC method that rltool can call"}, c.leftOut...)
		err = usage.Errorf("%s", strings.Join(lines, "\nLeft out "))
	}
	if err != nil {
		p.Close()
		return kit.Kit{}, fmt.Errorf("the ANP address %s: %w", p.URL, err)
	}
	for _, what := range c.leftOut {
		setting.Notice(fmt.Sprintf("From anp:%s, left out %s", p.URL, what))
	}
	return kit.Kit{Tools: c.tools, Close: p.Close}, nil
}

func (c *crawl) start(ctx context.Context) error {
	address := c.peer.URL
	if strings.Trim(address.Path, "/") == "" {
		address = address.JoinPath(listPath)
	}
	var first document
	address, err := c.follow(ctx, address, address.String(), &first)
	if err != nil {
		return err
	}
	if first.Items == nil && first.Next == "" {
		return c.addAgent(ctx, address, first)
	}
	return c.addList(ctx, address, first)
}

var errReadBefore = errors.New("it has been read before")

// follow reads the document that a reference leads to, and returns its address after any redirects.
func (c *crawl) follow(ctx context.Context, base *url.URL, reference string, into any) (*url.URL, error) {
	address, err := c.peer.Resolve(base, reference)
	switch {
	case err != nil:
		return nil, err
	case slices.Contains(c.visited, address.String()):
		return nil, errReadBefore
	case len(c.visited) == maxDocuments:
		return nil, fmt.Errorf("%d documents is the limit; name the descriptions that you need", maxDocuments)
	}
	c.visited = append(c.visited, address.String())
	return c.peer.Read(ctx, address, into)
}

// leaveOut notes why a part cannot be used, so that the crawl can go on without it. An outage is returned instead,
// or the tools would depend on the moment at which they were read.
func (c *crawl) leaveOut(ctx context.Context, what string, problem error) error {
	isOutage := errors.Is(problem, rollout.ErrUnavailable) && !usage.Is(problem)
	if ctx.Err() != nil || isOutage {
		return cmp.Or(context.Cause(ctx), problem)
	}
	if problem != nil && !errors.Is(problem, errReadBefore) {
		c.leftOut = append(c.leftOut, fmt.Sprintf("%s: %v", what, problem))
	}
	return nil
}

func (c *crawl) addList(ctx context.Context, address *url.URL, page document) (err error) {
	for pages := 1; ; pages++ {
		for _, item := range page.Items {
			var agent document
			at, err := c.follow(ctx, address, item.ID, &agent)
			if err == nil {
				err = c.addAgent(ctx, at, agent)
			}
			if err := c.leaveOut(ctx, fmt.Sprintf("the agent %.200q", item.ID), err); err != nil {
				return err
			}
		}
		if page.Next == "" {
			return nil
		}
		if pages == maxPages {
			tooMany := fmt.Errorf("%d pages is the limit; name the descriptions that you need", maxPages)
			return c.leaveOut(ctx, "the list's next page", tooMany)
		}
		var next document
		if address, err = c.follow(ctx, address, page.Next, &next); err != nil {
			return c.leaveOut(ctx, "the list's next page", err)
		}
		page = next
	}
}

func (c *crawl) addAgent(ctx context.Context, address *url.URL, agent document) error {
	for _, offered := range agent.Interfaces {
		what := fmt.Sprintf("an interface of %.60q", agent.Name)
		if err := c.leaveOut(ctx, what, c.addInterface(ctx, address, agent, offered)); err != nil {
			return err
		}
	}
	return nil
}

func (c *crawl) addInterface(ctx context.Context, address *url.URL, agent document, offered offer) (err error) {
	var described service
	switch {
	case !strings.EqualFold(offered.Protocol, "openrpc"):
		return fmt.Errorf("its protocol is %.30q, and rltool reads only openrpc", offered.Protocol)
	case offered.HumanAuthorization:
		return errors.New("each call needs a person's authorisation")
	case offered.Content != nil:
		err = json.Unmarshal(offered.Content, &described)
	case offered.Definition != nil:
		err = json.Unmarshal(offered.Definition, &described)
	default:
		address, err = c.follow(ctx, address, offered.URL, &described)
	}
	if err != nil {
		return err
	}
	for _, m := range described.Methods {
		if len(c.tools) == maxTools {
			return fmt.Errorf("%d tools is the limit; name the descriptions that you need", maxTools)
		}
		tool, err := described.tool(m, c.unusedName(agent.Name, m.Name))
		if err == nil {
			tool.client = c.peer.HTTP
			tool.endpoint, err = c.endpoint(address, m.Servers, described.Servers, agent.Servers)
		}
		if err != nil {
			c.leftOut = append(c.leftOut, fmt.Sprintf("the method %.60q of %.60q: %v", m.Name, agent.Name, err))
			continue
		}
		c.tools = append(c.tools, tool)
	}
	return nil
}

// endpoint returns the first server on an origin that the user named, in the first list that has any servers.
func (c *crawl) endpoint(base *url.URL, lists ...[]server) (string, error) {
	var refusal error
	for _, servers := range lists {
		for _, s := range servers {
			address, err := c.peer.Resolve(base, s.URL)
			if err == nil {
				return address.String(), nil
			}
			refusal = cmp.Or(refusal, err)
		}
		if refusal != nil {
			return "", refusal
		}
	}
	return "", errors.New("it names no server")
}

func (c *crawl) unusedName(agent, method string) string {
	plain := c.peer.AgentWord(agent) + "_" + peer.Word(method, "method")
	name := plain
	for n := 2; slices.ContainsFunc(c.tools, func(t rollout.Tool) bool { return t.Spec().Name == name }); n++ {
		name = fmt.Sprint(plain, "_", n)
	}
	return name
}
