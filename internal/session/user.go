package session

import (
	"context"
	"errors"
	"slices"

	"github.com/rltool/rltool/internal/agents/conversation"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/rollout"
)

// agentsIn returns the names of the options' agent and of all that are within it.
func agentsIn(o *config.Options) []string {
	names := []string{o.Agent}
	for i := 0; i < len(names); i++ {
		for _, inner := range o.Agents[names[i]].Inner() {
			if !slices.Contains(names, inner) {
				names = append(names, inner)
			}
		}
	}
	return names
}

func hasUserRole(o *config.Options) bool {
	return slices.ContainsFunc(agentsIn(o), func(name string) bool { return o.Agents[name].Model == rollout.UserModel })
}

// converses reports whether rltool has a simulated user answer each reply. A program, or a team with a role for
// the user, does that itself.
func converses(o *config.Options) bool {
	return o.User != "" && !hasUserRole(o) && !slices.ContainsFunc(agentsIn(o), config.IsProgram)
}

// checkUser refuses an agent that cannot hold a conversation.
func checkUser(o *config.Options) error {
	if !converses(o) {
		return nil
	}
	if o.Agents.CheckActs(o.Agent) != nil {
		return usage.Errorf("the agent %s cannot hold a conversation with --user; use direct, tool, react, cot or "+
			"router, or a team that has a role with \"model: user\"", o.Agent)
	}
	return CheckEnvReward(o)
}

// envWithUser returns the opened environment, with the simulated user in it if there is one.
func (s *Session) envWithUser() rollout.Env {
	if !converses(&s.Options) {
		return s.Env
	}
	return conversation.Env{User: s.Agent.User, Inner: s.Env, MaxTurns: s.Options.MaxTurns}
}

// A baseModel is the session's model without any adapter. It can be sampled while the fleet is open.
type baseModel struct{ session *Session }

func (b baseModel) Sample(ctx context.Context, call rollout.Call) (rollout.Turn, error) {
	if err := b.session.checkBaseModel(); err != nil {
		return rollout.Turn{}, err
	}
	return b.session.Fleet.SampleBase(ctx, call)
}

// checkUsersModel refuses, before any episode, a simulated user that has no model.
// Whether a program asks for one shows only once it does.
func (s *Session) checkUsersModel() error {
	o := &s.Options
	if (o.User == "" && !hasUserRole(o)) || o.Models.Has("", rollout.UserModel) {
		return nil
	}
	return s.checkBaseModel()
}

func (s *Session) checkBaseModel() error {
	trained := s.Options
	if s.Run != nil {
		trained = s.Run.Options
	}
	var obstacle error
	switch {
	case s.Fleet == nil:
		obstacle = errors.New("a chat server has only the model that is being judged")
	case trained.LoRARank == 0:
		obstacle = errors.New("a run that trains all weights does not keep it loaded")
	default:
		obstacle = s.Fleet.CheckBase()
	}
	if obstacle == nil {
		return nil
	}
	return usage.Errorf("the simulated user is the base model by default, but %w; "+
		"name its model in --config, as in models: {user: {server: URL}}", obstacle)
}
