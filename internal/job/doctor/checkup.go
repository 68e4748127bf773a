package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/trainer"
)

// A Checkup is what "rltool doctor --json" prints.
type Checkup struct {
	OK       bool              `json:"ok"`
	Checks   []Check           `json:"checks"`
	Forecast *trainer.Forecast `json:"forecast,omitempty"`
}

// Examine checks the session's server, or else the machine. With forecasts it also rehearses the run of its options.
func Examine(ctx context.Context, s *session.Session, forecasts bool) (c Checkup, err error) {
	defer s.Close()
	s.NoteUnused("is for a run's metrics, and doctor keeps none", "report")
	var cannotTrain error
	if s.OverChat() {
		_, cannotTrain = fleet.Examine(ctx, s.Options.Server, s.Options.KeyEnv)
	}
	// A run is rehearsed on a server that can train. On any other, episodes are only sampled.
	onlyChats := s.OverChat() && (cannotTrain != nil || !forecasts)
	training := trainingSession(ctx, s, onlyChats)
	defer training.Close()
	var job *trainer.Job
	if forecasts {
		job, err = trainer.NewJob(ctx, training)
	} else if !onlyChats {
		servers := fleet.Config{Server: s.Options.OtherServer(), KeyEnv: s.Options.KeyEnv}
		err = cmp.Or(s.WorkerConfig().Check(), servers.Check(ctx))
	}
	if err != nil {
		return c, err
	}

	s.Show.Status("Checking")
	var policy rollout.Policy
	if onlyChats {
		chain, err := s.Connect(ctx)
		if usage.Is(err) {
			return c, err
		}
		defer chain.Close()
		policy = chain
		if err == nil {
			err = greet(ctx, policy)
		}
		c.Checks = []Check{serverCheck(&s.Options, err, cannotTrain)}
	} else {
		c.Checks = machineChecks(ctx, training)
	}
	if !onlyChats || needsSandbox(&training.Options) {
		c.Checks = append(c.Checks, checkSandbox(ctx, &training.Options, s.Show.Notice))
	}
	c.OK = !slices.ContainsFunc(c.Checks, func(check Check) bool { return check.Status == Fault })
	if !c.OK || !forecasts {
		return c, nil
	}

	s.Show.Clear()
	job.Runner.Policy = policy
	job.Runner.Concurrency = cmp.Or(s.Options.Concurrency, session.ChatConcurrency)
	forecast, err := job.Forecast(ctx)
	if err != nil {
		forecast.Fault = err.Error()
	}
	c.Forecast = &forecast
	c.OK = forecast.Fault == ""
	return c, nil
}

// trainingSession returns the session of the run that is to be checked.
func trainingSession(ctx context.Context, s *session.Session, onlyChats bool) *session.Session {
	training := new(*s)
	training.UseServedModel(ctx)
	if onlyChats {
		s.NoteUnused("is for a model that rltool loads, and this one is a server's", config.Names(config.ForLoading)...)
		// A server's name for its model need not be one that could be loaded.
		training.Options.Model = config.Defaults().Model
		training.Options.Server = ""
	}
	return training
}

func machineChecks(ctx context.Context, s *session.Session) []Check {
	checks := Disk(s.Options.Out)
	if s.Options.Learner != "" || s.Options.FSDP { // only their own workers can tell what fits
		return checks
	}
	single := s.WorkerConfig()
	single.Ranks = worker.Ranks{}
	return append(checks, Worker(ctx, single, func(status string) { s.Show.Printf("%s", status) })...)
}

func greet(ctx context.Context, policy rollout.Policy) error {
	hello := rollout.Request{Messages: []rollout.Message{{Role: rollout.RoleUser, Content: "Hello"}}}
	_, err := policy.Sample(ctx, rollout.Call{Request: hello, Sampling: rollout.Sampling{MaxTokens: 8}})
	return err
}

func serverCheck(o *config.Options, failure, cannotTrain error) Check {
	address := cmp.Or(o.OtherServer(), o.Models[o.Model].Server)
	if failure == nil {
		found := o.Model + " answers at " + address
		if cannotTrain != nil {
			found += "; it can be scored, judge and teach, but not sample for train"
		}
		return Check{Name: "server", Status: OK, Found: found}
	}
	check := Check{Name: "server", Status: Fault, Found: failure.Error()}
	listModels := shellquote.Join("curl", strings.TrimSuffix(strings.TrimRight(address, "/"), "/v1")+"/v1/models")
	switch {
	case strings.Contains(check.Found, "(HTTP 401)"), strings.Contains(check.Found, "(HTTP 403)"):
		check.Fix = "export SERVER_KEY=KEY, and give --key-env SERVER_KEY, or key_env in the config file"
	case strings.Contains(check.Found, "(HTTP "):
		check.Fix = "read the server's log, and give --model a name that this lists: " + listModels
	default:
		check.Fix = "start the server, and see that this answers: " + listModels
	}
	return check
}
