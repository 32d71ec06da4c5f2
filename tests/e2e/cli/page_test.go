package cli

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
)

// pageText returns what a reader sees, after asserting that every link leads to one place in the page.
func pageText(t *testing.T, r result) result {
	t.Helper()
	var words, links []string
	anchors := map[string]int{}
	for node := range must.Value(html.Parse(strings.NewReader(r.stdout))).Descendants() {
		if node.Type == html.TextNode && node.Parent.Data != "style" {
			words = append(words, strings.Fields(node.Data)...)
		} else if node.Type == html.ElementNode && slices.Contains([]string{"script", "img", "link", "iframe"}, node.Data) {
			t.Errorf("the page has a <%s>", node.Data)
		}
		for _, attribute := range node.Attr {
			switch attribute.Key {
			case "id":
				anchors["#"+attribute.Val]++
			case "href":
				links = append(links, must.Value(url.PathUnescape(attribute.Val)))
			}
		}
	}
	for _, link := range links {
		if anchors[link] != 1 {
			t.Errorf("%s leads to %d places", link, anchors[link])
		}
	}
	return result{stdout: strings.Join(words, " "), code: r.code}
}

func TestAuditPageAgreesWithTheText(t *testing.T) {
	t.Parallel()
	tenants := file(t, edit(t, guardrails(t, "adopt", estate).stdout, "  maxMode: audit\n", ""))
	for _, more := range [][]string{nil, {"--tenant", "p-data"}} {
		run := func(format string) result {
			return guardrails(t, append([]string{"audit", estate, "--config", tenants, "-o", format}, more...)...)
		}
		findings := decoded[audit.Report](t, run("json")).Findings
		denied := slices.DeleteFunc(slices.Clone(findings), func(f audit.Finding) bool { return f.Mode != "deny" })
		total := fmt.Sprintf("%d findings", len(findings))
		run("text").expect(t, 1, total)
		page := pageText(t, run("html")).expect(t, 1, total, fmt.Sprint(len(denied), " deny"), "the dump "+estate, "This is a preview.", "pg-0")
		if more == nil {
			page.expect(t, 1, "toy-0", "Gi of 16Gi")
		} else {
			page.lacks(t, "toy-0")
			page.lacks(t, "p-bank")
		}
	}
	pageText(t, guardrails(t, "audit", estate, "-o", "html")).expect(t, 1, "the built-in defaults").lacks(t, "preview")
	guardrails(t, "audit", estate, "--config", tenants, "--tenant", "p-dta").expect(t, 2, `"p-dta"`)
}

func TestPreflightAndWhatIfPagesShowTheRoom(t *testing.T) {
	t.Parallel()
	nodes := file(t, jsonList(readyNode("node-1"), readyNode("node-2"), readyNode("node-3"), readyNode("node-4")))
	pageText(t, guardrails(t, "preflight", estate, nodes, "--complete", "--node", "node-1", "-o", "html")).expect(t, 1, "node-2", "of 1Ti", "gpu-")
	pageText(t, guardrails(t, "what-if", estate, nodes, "--complete", "-f", file(t, overheadRatio("3")), "-o", "html")).expect(t, 1, "node-2", "of 1Ti", "limits.memory")
}

func readyNode(name string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": %q, "labels": {"kubevirt.io/schedulable": "true"}},
"status": {"allocatable": {"cpu": "128", "memory": "1Ti", "pods": "200"}, "conditions": [{"type": "Ready", "status": "True"}]}}`, name)
}
