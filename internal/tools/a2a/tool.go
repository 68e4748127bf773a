// Package a2a speaks the Agent2Agent protocol: it calls a remote agent as a tool, and publishes the trained one.
package a2a

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/internal/tools/peer"
	"github.com/rltool/rltool/rollout"
)

// Toolmaker opens a2a:URL.
var Toolmaker = kit.Maker{Argument: "URL", Open: open}

const parameters = `{"type":"object","properties":{` +
	`"message":{"type":"string","description":"The question or task, complete in itself."}},"required":["message"]}`

// A card is the part of an agent card that rltool reads. The SDK's own type fails on a security scheme that it does
// not know.
type card struct {
	Name, Description    string
	Skills               []struct{ Name, Description string }
	SupportedInterfaces  []protocol.AgentInterface
	SecurityRequirements protocol.SecurityRequirementsOptions
}

func open(ctx context.Context, argument string, _ kit.Setting) (kit.Kit, error) {
	p, err := peer.New("a2a", argument)
	if err != nil {
		return kit.Kit{}, err
	}
	c, client, err := connect(ctx, p)
	if err != nil {
		p.Close()
		return kit.Kit{}, fmt.Errorf("the A2A agent %s: %w", p.URL, err)
	}
	// The client is the context's key, so that each agent in --tools has a conversation of its own.
	begin := func(ctx context.Context) (context.Context, func(), error) {
		return context.WithValue(ctx, client, &conversation{client: client}), func() {}, nil
	}
	ask := func(ctx context.Context, call struct{ Message string }) (string, error) {
		if strings.TrimSpace(call.Message) == "" {
			return "", errors.New("the message is empty")
		}
		ongoing, _ := ctx.Value(client).(*conversation)
		return cmp.Or(ongoing, &conversation{client: client}).send(ctx, call.Message)
	}
	tool := kit.NewTool("ask_"+p.AgentWord(c.Name), c.summary(), parameters, ask)
	return kit.Kit{Tools: []rollout.Tool{tool}, Begin: begin, Close: p.Close}, nil
}

// connect reads the agent's card, and returns a client for the first interface that rltool may use.
func connect(ctx context.Context, p *peer.Peer) (c card, client *a2aclient.Client, err error) {
	address := p.URL
	if !strings.HasSuffix(address.Path, ".json") {
		address = address.JoinPath(a2asrv.WellKnownAgentCardPath)
	}
	if address, err = p.Read(ctx, address, &c); err != nil {
		return c, nil, err
	}
	if c.needsKey() && p.Key() == "" {
		return c, nil, usage.Errorf("its card asks for a key; %s", p.KeyAdvice())
	}
	var originErr error
	for _, offered := range c.SupportedInterfaces {
		if !isSupported(offered) {
			continue
		}
		endpoint, err := p.Resolve(address, offered.URL)
		if err != nil {
			originErr = cmp.Or(originErr, fmt.Errorf("its card points elsewhere: %w", err))
			continue
		}
		offered.URL = endpoint.String()
		client, err = a2aclient.NewFromEndpoints(ctx, []*protocol.AgentInterface{&offered},
			a2aclient.WithDefaultsDisabled(),
			a2aclient.WithJSONRPCTransport(p.HTTP),
			a2aclient.WithRESTTransport(p.HTTP),
		)
		return c, client, err
	}
	if originErr != nil {
		return c, nil, originErr
	}
	return c, nil, usage.Errorf(
		"its card offers no A2A 1.x over JSONRPC or HTTP+JSON; rltool speaks neither A2A 0.3 nor gRPC")
}

func isSupported(offered protocol.AgentInterface) bool {
	major, _, _ := strings.Cut(string(offered.ProtocolVersion), ".")
	binding := offered.ProtocolBinding
	return major == "1" &&
		(binding == protocol.TransportProtocolJSONRPC || binding == protocol.TransportProtocolHTTPJSON)
}

// needsKey is false if one of the alternatives asks for nothing.
func (c card) needsKey() bool {
	asksNothing := func(r protocol.SecurityRequirements) bool { return len(r) == 0 }
	return len(c.SecurityRequirements) > 0 && !slices.ContainsFunc(c.SecurityRequirements, asksNothing)
}

func (c card) summary() string {
	text := fmt.Sprintf("Sends a message to the agent %q, and returns its reply. %s", c.Name, c.Description)
	for _, skill := range c.Skills {
		if about := cmp.Or(skill.Description, skill.Name); !strings.Contains(text, about) {
			text += " " + about
		}
	}
	return peer.Description(text)
}
