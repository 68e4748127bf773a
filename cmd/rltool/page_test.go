package main

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit/browser"
)

func TestThePageKeepsUpWithARealTrainerToItsEnd(t *testing.T) {
	inProject(t)
	makeTinyModel(t, "llama")
	page := browser.Open(t, inBackground(t, "ui"))
	page.Shows("No run yet")

	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan int, 1)
	const train = "train --model ./tiny --data sevens.jsonl --steps 12 --lr 0.01 --max-tokens 8 --precision fp32"
	go func() { ended <- execute(ctx, strings.Fields(train), nil, io.Discard, io.Discard) }()
	t.Cleanup(func() { stop(); <-ended })
	page.Press("Before and after")
	page.Shows("held-out problems of sevens.jsonl", "12 steps in", "The result is the checkpoint of step")
	page.Counts(".episode", 2)
	page.Press("By step")
	page.Await(`document.querySelector("[aria-label=Step]").value == 12`)
	page.Counts(".episode", 4)
	page.Counts("#problems p", 0)
}
