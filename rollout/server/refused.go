package server

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// refusedFields holds the fields of a chat request that a model has refused. They are left out from then on.
// No list of models is kept, since each provider's changes with every release.
type refusedFields struct{ names sync.Map }

func (r *refusedFields) has(name string) bool {
	_, found := r.names.Load(name)
	return found
}

// The words must say that the field itself is not taken. An error that merely quotes the request names it too,
// and to drop the temperature for that would turn a greedy score into a sampled one.
var notTaken = regexp.MustCompile(
	`(?i)(?:unsupported|unrecognized|unknown) [a-z ]+:? \\?['"]?(temperature|top_p|stop|seed)\b`)

// learn notes the fields that an error refuses, and reports whether the request had any of them.
func (r *refusedFields) learn(err error, sent map[string]any) (tryAgain bool) {
	refusal, isHTTP := errors.AsType[httpError](err)
	if !isHTTP || refusal.contextFull() {
		return false
	}
	var names []string
	for _, found := range notTaken.FindAllStringSubmatch(refusal.message, -1) {
		names = append(names, found[1])
	}
	if strings.Contains(refusal.message, "chat_template_kwargs") {
		names = append(names, "chat_template_kwargs")
	}
	if strings.Contains(refusal.message, "max_completion_tokens") {
		names = append(names, "max_tokens")
	}
	names = slices.DeleteFunc(names, func(name string) bool { return sent[name] == nil })
	for _, name := range names {
		r.names.Store(name, true)
	}
	return len(names) > 0
}
