package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cenkalti/backoff/v5"

	"github.com/rltool/rltool/rollout"
)

// readFinish says whether a limit ended the reply, by the finish reason of any API. A reply that the model
// did not end itself is an error, and so is one that ended for an unknown reason: it may not be whole.
func readFinish(reason string) (cutOff bool, err error) {
	word, _, _ := strings.Cut(strings.ToLower(reason), ":") // some add a detail, as in "content_filter: OTHER"
	switch word {
	case "", "stop", "eos", "eos_token", "end_turn", "stop_sequence", "tool_calls", "tool_use", "function_call":
		return false, nil
	case "length", "max_tokens", "model_length", "model_context_window_exceeded", "repetition":
		return true, nil
	case "abort", "error", "insufficient_system_resource", "network_error": // worth another try
		return false, fmt.Errorf("the reply ended with %q", word)
	case "content_filter", "refusal", "safety", "recitation", "sensitive", "guardrail_intervened":
		// Anthropic's "refusal" is its classifier's. A model that declines in its own words ends as usual.
		err := fmt.Errorf("%w: a content filter ended the reply (%.80s)", rollout.ErrRefused, reason)
		return false, backoff.Permanent(err)
	}
	return false, notUnderstood("it ended with the unknown reason %.80q", reason)
}

// notUnderstood is the error for a reply that the server would only give again, so it is not retried.
func notUnderstood(format string, args ...any) error {
	return backoff.Permanent(fmt.Errorf("the reply is not understood: "+format, args...))
}

// A server that splits thinking from the answer may file a whole reply under thinking.
var errOnlyReasoning = notUnderstood("it ended with reasoning and no content; check the server's reasoning parser")

// markFiltered marks an HTTP error by which a content filter refuses a prompt.
// It matches on words, since the servers share no code for it.
func markFiltered(err error) error {
	refused, ok := errors.AsType[httpError](err)
	if !ok || refused.temporary() {
		return err
	}
	message := strings.ToLower(refused.message)
	words := []string{"content filter", "content_filter", "content management policy", "flagged"}
	if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(message, word) }) {
		return fmt.Errorf("%w: %w", rollout.ErrRefused, err)
	}
	return err
}
