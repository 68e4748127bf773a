package fleet

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/rltool/rltool/internal/backend/models"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout/server"
)

// A shelf is a server's way to hold adapters.
type shelf interface {
	// load returns the name by which a request picks the adapter.
	load(ctx context.Context, name, folder string) (string, error)
	unload(ctx context.Context, name string) error
}

// A description is what a server says of itself.
type description struct {
	dialect server.Dialect
	shelf   shelf
	// model is the base model's name on the Hub, or its folder, where the server tells.
	model             string
	loaded            []string
	context, capacity int
}

// vLLM and SGLang take any number of requests, and this many keep a GPU busy.
const engineCapacity = 128

type listedModel struct {
	ID, Root, Parent string
	OwnedBy          string `json:"owned_by"`
	MaxModelLen      int    `json:"max_model_len"`
	// Status is a llama-server router's.
	Status struct {
		Value  string
		Failed bool
		Args   []string
	}
}

func (m listedModel) argument(flag string) string {
	if i := slices.Index(m.Status.Args, flag); i >= 0 && i+1 < len(m.Status.Args) {
		return m.Status.Args[i+1]
	}
	return ""
}

func list(ctx context.Context, client *server.Client) ([]listedModel, error) {
	var reply struct{ Data []listedModel }
	err := client.Get(ctx, "/v1/models", &reply)
	return reply.Data, err
}

// describe tells the dialect by the owner that the server gives its models.
func describe(ctx context.Context, client *server.Client, w *worker.Worker) (d description, err error) {
	listed, err := list(ctx, client)
	if err != nil {
		return d, err
	}
	first := append(listed, listedModel{})[0]
	d = description{model: cmp.Or(first.Root, first.ID), context: first.MaxModelLen, capacity: engineCapacity}
	switch first.OwnedBy {
	case "vllm":
		d.dialect, d.shelf = server.VLLM, routeShelf{client, "/v1"}
	case "sglang":
		d.dialect, d.shelf = server.SGLang, routeShelf{client, ""}
	case "llamacpp":
		listed = slices.DeleteFunc(listed, func(m listedModel) bool { return !isSlot(m) })
		if d.dialect, d.model = server.Llama, ""; len(listed) < 2 {
			return d, usage.Errorf("it can take a new adapter only as a router, with two or more models for rltool")
		}
		parallel, _ := strconv.Atoi(listed[0].argument("--parallel"))
		d.shelf, d.capacity = newSlotShelf(client, w, listed), 2*cmp.Or(max(0, parallel), 4)
		listed = slices.DeleteFunc(listed, func(m listedModel) bool { return m.Status.Value == "unloaded" })
	default:
		return d, usage.Errorf("it is not vLLM, SGLang or llama-server, so it takes no token ids and no adapters")
	}
	for _, m := range listed {
		d.loaded = append(d.loaded, m.ID)
	}
	return d, nil
}

// Examine returns the base model of the first of some URLs, if it tells, and an error if it is of no kind that can train.
func Examine(ctx context.Context, urls, keyEnv string) (model string, err error) {
	client, err := Config{KeyEnv: keyEnv}.connectTo(append(models.URLs(urls), "")[0])
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	defer client.Close()
	d, err := describe(ctx, client, nil)
	return d.model, err
}

// A routeShelf is vLLM's or SGLang's, which read a PEFT folder themselves.
type routeShelf struct {
	client *server.Client
	prefix string
}

func (s routeShelf) load(ctx context.Context, name, folder string) (string, error) {
	path, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	return name, s.client.Post(ctx, s.prefix+"/load_lora_adapter", map[string]string{"lora_name": name, "lora_path": path}, nil)
}

func (s routeShelf) unload(ctx context.Context, name string) error {
	return s.client.Post(ctx, s.prefix+"/unload_lora_adapter", map[string]string{"lora_name": name}, nil)
}

type workerShelf struct{ *worker.Worker }

func (s workerShelf) load(ctx context.Context, name, folder string) (string, error) {
	return name, s.LoadAdapter(ctx, name, folder)
}

func (s workerShelf) unload(ctx context.Context, name string) error {
	return routeShelf{s.Policy().Server, "/v1"}.unload(ctx, name)
}
