package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"chela/internal/fake/model"
)

func TestTheManualIsASkill(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.chela("-p", "hello")
	w.want(w.lastRequest().System, "\n- manual: Chela")
	if _, err := os.Stat(filepath.Join(w.home, "cache/skills")); err == nil {
		t.Error("a run that used no tool wrote the skills out")
	}

	w.needSandbox()
	index := w.use("read", args{"path": "/workspace/skills/manual/SKILL.md"})
	w.want(index, "- skills.md: Skills", "- channels/telegram.md: Telegram")
	w.wantNot(index, "architecture.md")
	page, err := os.ReadFile("../docs/skills.md")
	w.must(err)
	w.want(w.bash("cat /workspace/skills/manual/skills.md; echo end"), string(page))

	// This is what an older version leaves behind.
	copies, _ := filepath.Glob(filepath.Join(w.home, "cache/skills/*/manual"))
	w.must(os.WriteFile(filepath.Join(copies[0], "skills.md"), []byte("outdated"), 0o600))
	w.must(os.WriteFile(filepath.Join(copies[0], "removed.md"), []byte("outdated"), 0o600))
	w.want(w.bash("cd /workspace/skills/manual; cat skills.md removed.md"), string(page), "removed.md: No such file")
}

func TestAnotherSkillReplacesABuiltInOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	const show = "cd /workspace/skills/manual; cat SKILL.md; ls"
	w.want(w.bash(show), "commands.md")

	mine := w.write(".chela/skills/manual/SKILL.md", skillText("my own manual"))
	w.wantNot(w.bash(show), "commands.md")
	w.want(w.lastResult(), "The steps of my own manual")
	w.wantNot(w.chela("skill", "list"), "collision", "/skill:manual (built in)")

	w.must(os.WriteFile(mine, []byte("no description"), 0o600))
	w.want(w.bash(show), "commands.md")

	w.write(".chela/groups/main/skills/manual/SKILL.md", skillText("the group's manual"))
	w.want(w.chela("skill", "show", "manual"), "the group's manual")
	w.chela("group", "add", "family", "--chat", "telegram:-5")
	w.want(w.chela("skill", "show", "manual", "--group", "family"), "The manual of Chela")
}

func TestTheBuiltInSkillsAddLittleToTheFirstRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.chela("-p", "hello")
	size := 0
	for _, name := range []string{"briefing", "calendar", "github", "manual", "weather"} {
		w.want(w.lastRequest().System, "\n- "+name+": ")
		size += len(regexp.MustCompile(`\n- ` + name + `: .*`).FindString(w.lastRequest().System))
	}
	if size > 300 {
		t.Errorf("their list has %d bytes", size)
	}
}

// skill returns the text of a built-in skill, as the model reads it.
func (w *world) skill(name string) string {
	w.t.Helper()
	return w.use("read", args{"path": "/workspace/skills/" + name + "/SKILL.md"})
}

// openMeteo refuses, as the service does, a variable that it does not have.
func openMeteo(out http.ResponseWriter, r *http.Request) {
	const hourly = "temperature_2m apparent_temperature precipitation precipitation_probability " +
		"weather_code wind_speed_10m"
	known := map[string]string{
		"current": hourly, "hourly": hourly,
		"daily": "weather_code temperature_2m_min temperature_2m_max precipitation_probability_max precipitation_sum " +
			"wind_gusts_10m_max uv_index_max sunrise sunset",
	}
	for parameter, variables := range known {
		for _, name := range strings.FieldsFunc(r.FormValue(parameter), func(r rune) bool { return r == ',' }) {
			if !slices.Contains(strings.Fields(variables), name) {
				http.Error(out, `{"error":true,"reason":"invalid String value `+name+`"}`, http.StatusBadRequest)
				return
			}
		}
	}
	serving("application/json", `{"latitude":`+r.FormValue("latitude")+`}`)(out, r)
}

func TestTheWeatherSkillsSitesAreApprovedOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	o := w.outside()
	o.Handle(siteAt(1)+"/v1/search", serving("application/json", `{"results":[{"name":"Lyon"}]}`))
	o.HandleFunc(siteAt(2)+"/v1/forecast", openMeteo)
	text := strings.NewReplacer("geocoding-api.open-meteo.com", siteAt(1), "api.open-meteo.com", siteAt(2)).
		Replace(w.skill("weather"))
	var steps []model.Reply
	for _, address := range regexp.MustCompile(`https://203[^\x60]+`).FindAllString(text, -1) {
		steps = append(steps, fetches(address))
	}
	w.household()
	e := w.wantTaps(w.errand(fromOwner("go"), "always", steps...), 2)
	w.want(e.results[0], `"Lyon"`)
	w.want(e.results[1], `"latitude":45.75`)
	w.want(e.results[2], `"latitude":45.75`)
	w.wantTaps(w.errand(fromOwner("go"), "no", steps...), 0)
}

const gitHubToken = "ghp_canary0123456789abcdefghijklmnopqrstuv"

// gitHub answers as the REST API does for a private repository.
func gitHub(out http.ResponseWriter, r *http.Request) {
	out.Header().Set("X-GitHub-Request-Id", "1")
	switch {
	case r.UserAgent() == "":
		out.WriteHeader(http.StatusForbidden)
	case r.Header.Get("Authorization") != "Bearer "+gitHubToken:
		http.Error(out, `{"message":"Not Found"}`, http.StatusNotFound)
	case r.URL.Path == "/search/issues":
		out.Header().Set("Link", `<https://api.github.com/search/issues?page=2>; rel="next"`)
		fmt.Fprint(out, `{"total_count":31,"incomplete_results":false,"items":[`+
			`{"title":"Two\nlines","user":{"login":"ada"},"body":"long"}]}`)
	case strings.HasSuffix(r.URL.Path, "/logs"):
		http.Redirect(out, r, "https://"+siteAt(2)+"/signed", http.StatusFound)
	case r.Method == http.MethodPost:
		out.WriteHeader(http.StatusCreated)
		fmt.Fprint(out, `{"html_url":"https://github.com/o/r/issues/1"}`)
	default:
		fmt.Fprint(out, "[]")
	}
}

func TestTheGitHubSkillsExamplesRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	o := w.outside()
	o.HandleFunc(siteAt(1)+"/", gitHub)
	o.HandleFunc(siteAt(2)+"/signed", func(out http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(out, "the log, with the credentials %q", r.Header.Get("Authorization"))
	})
	examples := regexp.MustCompile(`chela-github [^P].*`).FindAllString(w.skill("github"), -1)
	script := "export GITHUB_API_URL=https://" + siteAt(1) + "; set -eo pipefail\n" + strings.Join(examples, "\n")
	w.want(w.bash(script), "ERROR", "chela group download main "+siteAt(1))
	w.chela("group", "download", "main", siteAt(1))
	w.chela("group", "download", "main", siteAt(2))
	w.want(w.bash(script), "ERROR", "404", "no $GITHUB_TOKEN is set")

	w.pipe(gitHubToken, "auth", "set", "github")
	w.chela("auth", "bind", "github", "--env", "GITHUB_TOKEN", "--host", siteAt(1))
	w.want(w.bash(script), "Total: 31\n"+`title="Two\nlines" user.login="ada"`+"\n[There is more",
		`the log, with the credentials ""`, `html_url="https://github.com/o/r/issues/1"`, "The list is empty.")
	w.wantNot(w.lastResult(), "ERROR", "long")
	w.want(o.received(), "GET /search/issues?q=is%3Apr+is%3Aopen+review-requested%3A%40me ",
		`{"body":"The text","labels":["bug"],"title":"A title"}`, "PATCH /repos/OWNER/REPO/issues/12 ",
		"Accept: application/vnd.github.diff")
}

func TestABriefingRunsAsATask(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	o := w.outside()
	daily := strings.NewReplacer("20270301", "20200301", "WEEKLY;COUNT=6", "DAILY").Replace(standUp)
	o.Handle(siteAt(1)+"/feed", serving("text/calendar", daily))
	w.pipe("https://"+siteAt(1)+"/feed", "auth", "set", "feed")
	w.chela("auth", "bind", "feed")
	w.bash(`chela-calendar connect work "$FEED"`)
	text := w.skill("briefing")
	agenda := regexp.MustCompile(`chela-calendar [^\x60]+`).FindString(text)
	prompt := regexp.MustCompile(`Give the briefing[^"]+`).FindString(text)

	w.household()
	w.play(func(r model.Request) model.Reply {
		switch results := r.LastResults(); {
		case strings.Contains(transcript(r), "every morning") && len(results) == 0:
			return calls("schedule_task",
				args{"schedule_type": "cron", "schedule_value": "30 7 * * 1-5", "prompt": prompt, "run_now": true})
		case len(results) == 0:
			return runs(agenda)
		default:
			return says(results[0].Content.Text())
		}
	})
	w.telegram.Post(fromOwner("brief me every morning"))
	for sent := w.next(); !strings.Contains(sent.Text, "Stand-up"); sent = w.next() {
		w.wantNot(sent.Text, "/approve")
	}
}
