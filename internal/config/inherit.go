package config

// Given reports whether the user has set an option, by a flag or in a config file.
type Given func(name string) bool

// Inherit takes the options that have any of the roles from a run's, unless the user has set them.
func (o *Options) Inherit(from Options, roles Role, given Given) {
	for _, option := range With(roles) {
		if !given(option.Name) {
			option.field(o).Set(option.field(&from))
		}
	}
}

// InheritAgent takes a run's model, agent and prompt, but nothing that the user's own choice of agent or
// tools rules out.
func (o *Options) InheritAgent(from Options, given Given) {
	own := *o
	o.Inherit(from, Inherited, given)
	if given("tools") && IsToolless(from.Agent) {
		o.Agent = own.Agent
	}
	// The run's agent was "tool" for the sake of its environment, and would now be given the calculator.
	if from.Env != "" && o.Env == "" && o.Agent == "tool" && o.Tools == "" {
		o.Agent = own.Agent
	}
	// That prompt came with the run's data, and a new environment has a task of its own.
	if from.Env == "" && o.Env != "" && from.System == StepByStep {
		o.System = own.System
	}
	if IsToolless(o.Agent) {
		o.Tools = own.Tools
	}
	if IsProgram(o.Agent) {
		o.Shots = own.Shots
	}
}

// InheritReward takes a run's reward and metric, and its judge or teacher where that is still needed.
func (o *Options) InheritReward(from Options, given Given) {
	if given("judge-server") && o.JudgeServer != from.JudgeServer {
		from.JudgeKeyEnv = "" // a key was named for one server, and does not go to another
	}
	if from.Env != "" && o.Env == "" && from.Uses("env") {
		from.Reward, from.Metric = DefaultReward, ""
	}
	// A default reward gives way to a new environment's, whatever the run's algorithm had made of it.
	if _, isDefault := CutDefaultReward(from.Reward); isDefault && from.Env == "" && o.Env != "" {
		from.Reward = DefaultReward
	}
	for _, option := range rewardOptions { // the judge's and the teacher come last
		if option.Has(ForJudge) && !o.Uses("judge") {
			from.JudgeServer, from.JudgeKeyEnv, from.JudgeModel, from.Rubric = "", "", "", ""
		}
		if option.Name == "teacher" && !o.Uses("teacher") && !o.Distills() {
			from.Teacher = ""
		}
		if !given(option.Name) {
			option.field(o).Set(option.field(&from))
		}
	}
}

// Overlay sets the options that the user has given over those of a run that is resumed.
func (o *Options) Overlay(typed Options, given Given) {
	stored := *o
	for _, option := range All {
		if given(option.Name) {
			option.field(o).Set(option.field(&typed))
		}
	}
	// A key was named for one server, and does not follow the run to another.
	if o.Server != stored.Server {
		o.KeyEnv = typed.KeyEnv
	}
	if o.JudgeServer != stored.JudgeServer {
		o.JudgeKeyEnv = typed.JudgeKeyEnv
	}
}
