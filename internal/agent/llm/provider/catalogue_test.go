package provider

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"chela/internal/agent/llm"
	"chela/internal/agent/llm/anthropic"
	"chela/internal/agent/llm/openai"
	"chela/internal/state/models"
)

func anyKey(string) string { return "k" }

func TestTheCatalogueIsWellFormed(t *testing.T) {
	variables := map[string]bool{}
	for _, b := range models.Builtins() {
		if variables[b.KeyVariable] {
			t.Errorf("%s would be sent another provider's key", b.Name)
		}
		variables[b.KeyVariable] = true
		if b.Dialect != "" && builtinDialect(b) == openai.Compatible {
			t.Errorf("%s has the unknown dialect %q", b.Name, b.Dialect)
		}
		if _, found := models.FindBuiltin(b.ModelsOf); b.ModelsOf != "" && !found {
			t.Errorf("%s shares the models of the unknown %q", b.Name, b.ModelsOf)
		}
		for _, e := range b.Models {
			if e.Window < models.MinWindow || e.Thinking != "" && thinkingOf(e) == anthropic.Always {
				t.Errorf("%s has %+v", b.Name, e)
			}
		}
		if b.DefaultModel != "" {
			m, _ := mustOpen(t, Registry{Secret: anyKey}, b.Name+"/"+b.DefaultModel)
			if m.Price == nil || m.API != b.API {
				t.Errorf("the default %s is %s", m, describe(m))
			}
		}
	}
}

func TestNoListedModelCostsMoreThanTheHighestPrice(t *testing.T) {
	uses := []llm.Usage{{Output: 1000}}
	for _, n := range []int{1000, 150_000, 900_000} {
		uses = append(uses, llm.Usage{Input: n}, llm.Usage{CacheRead: n}, llm.Usage{CacheWrite: n})
	}
	for _, b := range models.Builtins() {
		for _, e := range b.Models {
			for _, u := range uses {
				if u.CostAt(*priceOf(e)).Total > u.CostAt(HighestPrice()).Total {
					t.Errorf("%s/%s costs more for %+v", b.Name, e.ID, u)
				}
			}
		}
	}
}

func TestPrices(t *testing.T) {
	r := Registry{Secret: anyKey, Custom: map[string]models.Provider{
		"azure": {BaseURL: "https://resource.example"},
		"gate":  {BaseURL: "https://models.example/v1"},
		"china": {BaseURL: "https://api.moonshot.cn/v1"},
	}}
	for ref, want := range map[string]string{
		"deepseek/deepseek-flash":    "0.3 1.2 0.006",
		"openai/gpt-6-astra":         "10 50 1",
		"anthropic/claude-fable-5-1": "10 50 0.25",
		"anthropic/claude-fable-5-2": "8 40 0.2",
		"azure/gpt-6-astra":          "10 50 1",
		"groq/openai/gpt-oss-120b":   "0.33 0.71 0.17",
		"cerebras/gpt-oss-120b":      "0.35 0.75 0.35",
		"china/kimi-k2.6":            "0.9711 4.0337 0.1643",
		"gate/moonshotai/kimi-k2.6":  "0.95 4 0.16",
		"gate/gpt-oss-120b":          "unknown", // each host has its own
		"qwen/deepseek-v4-pro":       "unknown",
	} {
		got := "unknown"
		if m, _ := mustOpen(t, r, ref); m.Price != nil {
			got = fmt.Sprint(m.Price.Input, m.Price.Output, m.Price.CacheRead)
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", ref, got, want)
		}
	}
}

func TestWhereAProviderIsAndWhatItSpeaks(t *testing.T) {
	for _, test := range []struct{ name, address, want string }{
		{"minimax-cn", "", "anthropic-messages https://api.minimaxi.com/anthropic"},
		{"minimax", "https://api.minimax.io/v1", "openai-completions https://api.minimax.io/v1"},
		{"xai", "https://gate.example/v1", "openai-completions https://gate.example/v1"},
		{"anthropic", "https://api.deepseek.com/anthropic", "anthropic-messages https://api.deepseek.com/anthropic"},
		{"azure", "https://r.openai.azure.com/", "openai-responses https://r.openai.azure.com/openai/v1"},
		{"azure", "https://r.openai.azure.cn/openai/v1/", "openai-responses https://r.openai.azure.cn/openai/v1"},
	} {
		r := Registry{Secret: anyKey, Custom: map[string]models.Provider{test.name: {BaseURL: test.address}}}
		s, err := r.server(test.name)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(s.api, " ", s.BaseURL); got != test.want {
			t.Errorf("%s at %q: got %s, want %s", test.name, test.address, got, test.want)
		}
	}
}

func TestAStrayKeyDoesNotOutrankTheOwnersServer(t *testing.T) {
	r := Registry{Getenv: from(map[string]string{"GROQ_API_KEY": "k"})}
	if got := r.Default(); got != "groq/openai/gpt-oss-120b" {
		t.Errorf("with only that key: %s", got)
	}
	r.Custom = map[string]models.Provider{
		"box": {BaseURL: "http://127.0.0.1:1/v1", Models: []models.ModelConfig{{ID: "q"}}},
	}
	if got := r.Default(); got != "box/q" {
		t.Errorf("with a server too: %s", got)
	}
}

func TestOllamaHost(t *testing.T) {
	for value, want := range map[string]string{
		"nas":                     "http://nas:11434/v1",
		"nas:1234":                "http://nas:1234/v1",
		":1234":                   "http://127.0.0.1:1234/v1",
		"0.0.0.0:1234":            "http://127.0.0.1:1234/v1",
		"[::]":                    "http://[::1]:11434/v1",
		"::1":                     "http://[::1]:11434/v1",
		"[::1]:1234":              "http://[::1]:1234/v1",
		"nas:66000":               "http://nas:11434/v1",
		`" nas "`:                 "http://nas:11434/v1",
		"'nas:1234'":              "http://nas:1234/v1",
		"http://nas":              "http://nas:80/v1",
		"https://nas.example/":    "https://nas.example:443/v1",
		"https://nas:8443/ollama": "https://nas:8443/ollama/v1",
		"nas:1234/v1":             "http://nas:1234/v1",
		"ollama.com":              "https://ollama.com/v1",
		"0.0.0.0":                 "", // the usual address
	} {
		r := Registry{Getenv: from(map[string]string{"OLLAMA_HOST": value})}
		if got := r.AddressesFromEnvironment()["ollama"]; got != want {
			t.Errorf("%q: got %q, want %q", value, got, want)
		}
		r.Custom = map[string]models.Provider{"ollama": {BaseURL: "http://chosen:1/v1"}}
		if got := r.AddressesFromEnvironment(); len(got) > 0 {
			t.Errorf("%q outranks the settings: %v", value, got)
		}
	}
}

func startServer(t *testing.T, routes map[string]http.HandlerFunc) string {
	mux := http.NewServeMux()
	for pattern, handler := range routes {
		mux.HandleFunc(pattern, handler)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

func TestLlamaCppsRouterIsAskedAboutTheModel(t *testing.T) {
	address := startServer(t, map[string]http.HandlerFunc{
		"GET /v1/models": serve(`{"data":[{"id":"a","owned_by":"llamacpp"},{"id":"org/b+:Q4","owned_by":"llamacpp"}]}`),
		"GET /props": func(w http.ResponseWriter, r *http.Request) {
			window := map[string]int{"a": 4096, "org/b+:Q4": 12_000}[r.URL.Query().Get("model")]
			fmt.Fprintf(w, `{"default_generation_settings":{"n_ctx":%d}}`, window)
		},
	})
	r := Registry{Custom: map[string]models.Provider{
		"chat": {BaseURL: address}, "messages": {BaseURL: address, API: models.AnthropicMessages},
	}}
	for _, name := range []string{"chat", "messages"} {
		if m, _ := mustOpen(t, r, name+"/org/b+:Q4"); m.ContextWindow != 12_000 {
			t.Errorf("%s: the window is %d", name, m.ContextWindow)
		}
	}
}

func TestANearbyServerIsFreeUnlessItIsAGateway(t *testing.T) {
	for _, test := range []struct{ id, owner, want string }{
		{"glm-5.4", "vllm", "32768 8192 vision local"},
		{"glm-5.4", "someone", "1000000 32000 vision $1.4/0.26"},
		{"gpt-oss-120b", "someone", "32768 8192 vision local"},
		{"smart", "openai", "128000 8192 vision"},
		{"free", "openai", "32768 8192 vision local $0/0"},
	} {
		list := fmt.Sprintf(`{"data":[{"id":%q,"owned_by":%q}]}`, test.id, test.owner)
		r := Registry{Custom: map[string]models.Provider{"box": {
			BaseURL: startServer(t, map[string]http.HandlerFunc{"GET /v1/models": serve(list)}),
			Models:  []models.ModelConfig{{ID: "free", Price: &models.Price{}}},
		}}}
		if m, _ := mustOpen(t, r, "box/"+test.id); describe(m) != "openai-completions "+test.want {
			t.Errorf("%s of %s: got %s, want %s", test.id, test.owner, describe(m), test.want)
		}
	}
}

func TestASettingCannotEnlargeOllamasWindow(t *testing.T) {
	r := Registry{Custom: map[string]models.Provider{
		"box": {
			BaseURL: startOllama(t).URL + "/v1", Models: []models.ModelConfig{{ID: "qwen3", ContextWindow: 100_000}},
		},
	}}
	if m, _ := mustOpen(t, r, "box/qwen3"); m.ContextWindow != 16384 {
		t.Errorf("the window is %d", m.ContextWindow)
	}
}

func TestOpenRouterTellsOfAnUnlistedModel(t *testing.T) {
	r := Registry{Custom: map[string]models.Provider{"openrouter": {BaseURL: startServer(t, map[string]http.HandlerFunc{
		"GET /v1/models/org/small/endpoints": serve(`{"data":{"architecture":{"input_modalities":["text"]},"endpoints":[
			{"context_length":64000,"pricing":{"prompt":"0.000002","completion":"0.000004"}},
			{"context_length":32000,"pricing":{"prompt":"0.000001","completion":"0.000008"}}]}}`),
		"GET /v1/models/org/auto/endpoints": serve(`{"data":{"endpoints":[{"pricing":{"prompt":"-1",` +
			`"completion":"-1"}}]}}`),
	})}}}
	for id, want := range map[string]string{
		"org/small": "64000 8192 $2/2", "org/auto": "128000 8192 vision", "org/absent": "128000 8192 vision",
	} {
		if m, _ := mustOpen(t, r, "openrouter/"+id); describe(m) != "openai-completions "+want {
			t.Errorf("%s: got %s, want %s", id, describe(m), want)
		}
	}
}

func TestABadHeaderIsRefusedWithoutItsValue(t *testing.T) {
	for name, value := range map[string]string{
		"x: y": "canary", "host": "canary", "x-a": "canary\r\nX: 1", "x-b": "${canary", "x-c": "${canary key}",
	} {
		got := fmt.Sprint(models.Provider{Headers: map[string]string{name: value}}.Validate("anthropic"))
		if !strings.HasPrefix(got, "providers.anthropic.headers."+name) || strings.Contains(got, "canary") {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestWhichModelsAreSentPDFs(t *testing.T) {
	for ref, want := range map[string]bool{
		"anthropic/claude-haiku-4-5": true, "openai/gpt-4o": true, "openrouter/anthropic/claude-sonnet-5.5": true,
		"gemini/gemini-2.5-flash": false, "minimax/MiniMax-M4": false, "xai/grok-4.7": false,
		"groq/openai/gpt-oss-120b": false, "deepseek/deepseek-flash": false,
	} {
		if m, _ := mustOpen(t, Registry{Secret: anyKey}, ref); m.ReadsPDF != want {
			t.Errorf("%s: %t", ref, m.ReadsPDF)
		}
	}
}
