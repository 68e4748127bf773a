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

// An adapterLoader loads and unloads adapters, in the way of one kind of server.
type adapterLoader interface {
	// load returns the name by which a request picks the adapter.
	load(ctx context.Context, name, folder string) (string, error)
	unload(ctx context.Context, name string) error
}

// serverInfo is what a server says about itself.
type serverInfo struct {
	dialect server.Dialect
	loader  adapterLoader
	// model is the base model's name on the Hub, or its folder. It is empty if the server does not tell.
	model string
	// baseName is the name by which a request picks the base model. For SGLang that is none.
	baseName string
	// loaded names the models and adapters that it holds.
	loaded        []string
	contextLength int
	// capacity is the number of requests at once that keeps it busy.
	capacity int
}

// vLLM and SGLang take any number of requests, and this many keep a GPU busy.
const engineCapacity = 128

// A listedModel is an entry in the reply to /v1/models.
type listedModel struct {
	ID, Root, Parent string
	OwnedBy          string `json:"owned_by"`
	MaxModelLen      int    `json:"max_model_len"`
	// Status comes only from a llama-server router.
	Status struct {
		Value  string
		Failed bool
		Args   []string
	}
}

// flagValue returns a flag's value on the command line that a router has for the model, or "".
func (m listedModel) flagValue(flag string) string {
	if i := slices.Index(m.Status.Args, flag); i >= 0 && i+1 < len(m.Status.Args) {
		return m.Status.Args[i+1]
	}
	return ""
}

func listModels(ctx context.Context, client *server.Client) ([]listedModel, error) {
	var reply struct{ Data []listedModel }
	err := client.Get(ctx, "/v1/models", &reply)
	return reply.Data, err
}

// inspect finds out what kind of server this is, from the owner that it names for its models.
func inspect(ctx context.Context, client *server.Client, w *worker.Worker) (serverInfo, error) {
	listed, err := listModels(ctx, client)
	if err != nil {
		return serverInfo{}, err
	}
	var first listedModel
	if len(listed) > 0 {
		first = listed[0]
	}
	info := serverInfo{model: cmp.Or(first.Root, first.ID), contextLength: first.MaxModelLen, capacity: engineCapacity}
	switch first.OwnedBy {
	case "vllm":
		info.dialect = server.VLLM
		info.baseName = first.ID
		info.loader = httpLoader{client, "/v1"}
	case "sglang":
		info.dialect = server.SGLang
		info.loader = httpLoader{client, ""}
	case "llamacpp":
		info.dialect = server.Llama
		info.model = ""
		slots := slices.DeleteFunc(listed, func(m listedModel) bool { return !isSlot(m) })
		if len(slots) < 2 {
			return info, usage.Errorf("it can take a new adapter only as a router, with two or more models for rltool")
		}
		info.loader = newSlotLoader(client, w, slots)
		info.capacity = slotCapacity(slots[0])
		listed = slices.DeleteFunc(slots, func(m listedModel) bool { return m.Status.Value == "unloaded" })
	default:
		return info, usage.Errorf("it is not vLLM, SGLang or llama-server, so it takes no token ids and no adapters")
	}
	for _, m := range listed {
		info.loaded = append(info.loaded, m.ID)
	}
	return info, nil
}

// slotCapacity is twice the requests that a llama-server runs at once, taken to be 4 unless --parallel says otherwise.
func slotCapacity(slot listedModel) int {
	parallel, _ := strconv.Atoi(slot.flagValue("--parallel"))
	if parallel <= 0 {
		parallel = 4
	}
	return 2 * parallel
}

// Examine asks the first of some URLs for its base model, which is empty if the server does not tell.
// It fails if the server is not of a kind that can train.
func Examine(ctx context.Context, urls, keyEnv string) (model string, err error) {
	var first string
	if all := models.URLs(urls); len(all) > 0 {
		first = all[0]
	}
	client, err := Config{KeyEnv: keyEnv}.newExternalClient(first)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	defer client.Close()
	info, err := inspect(ctx, client, nil)
	return info.model, err
}

// An httpLoader is for vLLM and SGLang, which read a PEFT folder themselves when asked over HTTP.
type httpLoader struct {
	client      *server.Client
	routePrefix string
}

func (l httpLoader) load(ctx context.Context, name, folder string) (string, error) {
	path, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	request := map[string]string{"lora_name": name, "lora_path": path}
	return name, l.client.Post(ctx, l.routePrefix+"/load_lora_adapter", request, nil)
}

func (l httpLoader) unload(ctx context.Context, name string) error {
	return l.client.Post(ctx, l.routePrefix+"/unload_lora_adapter", map[string]string{"lora_name": name}, nil)
}

// A workerLoader is for the worker's built-in server.
type workerLoader struct{ *worker.Worker }

func (l workerLoader) load(ctx context.Context, name, folder string) (string, error) {
	return name, l.LoadAdapter(ctx, name, folder)
}

func (l workerLoader) unload(ctx context.Context, name string) error {
	return httpLoader{l.Policy().Server, "/v1"}.unload(ctx, name)
}
