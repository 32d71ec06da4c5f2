package reporter

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	openreports "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// maxResults keeps a Report far below etcd's limit on an object.
const maxResults = 200

// Reports keeps one OpenReports Report in each namespace that has findings.
type Reports struct{ client client.Client }

// NewReports does not contact the cluster.
func NewReports(config *rest.Config) (*Reports, error) {
	scheme := runtime.NewScheme()
	if err := cmp.Or(openreports.Install(scheme), rbacv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	c, err := client.New(config, client.Options{Scheme: scheme})
	return &Reports{c}, err
}

// Publish writes the Reports that have changed and deletes the stale ones. Without the CRD it does nothing.
// It goes on past a namespace that refuses its Report, and returns the first such error.
func (r *Reports) Publish(ctx context.Context, report *audit.Report) error {
	var stored openreports.ReportList
	if err := r.client.List(ctx, &stored, client.MatchingFields{"metadata.name": name}); meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("listing reports: %w", err)
	}
	// Only a cluster-wide owner can take objects of every namespace along when the add-on is removed.
	var owner rbacv1.ClusterRole
	if err := r.client.Get(ctx, client.ObjectKey{Name: name}, &owner); err != nil {
		return fmt.Errorf("reading the reports' owner: %w", err)
	}
	wanted := byNamespace(report, metav1.OwnerReference{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: name, UID: owner.UID})

	var first error
	note := func(namespace string, err error) {
		if first == nil && client.IgnoreNotFound(err) != nil && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			first = fmt.Errorf("the report of namespace %s: %w", namespace, err)
		}
	}
	for _, old := range stored.Items {
		switch next := wanted[old.Namespace]; {
		case next == nil:
			note(old.Namespace, r.client.Delete(ctx, &old))
		case !same(&old, next):
			next.ResourceVersion = old.ResourceVersion
			note(old.Namespace, r.client.Update(ctx, next))
		}
		delete(wanted, old.Namespace)
	}
	for namespace, next := range wanted {
		note(namespace, r.client.Create(ctx, next))
	}
	return first
}

// same ignores timestamps, so that an unchanged cluster causes no writes.
func same(a, b *openreports.Report) bool {
	return a.Summary == b.Summary && equality.Semantic.DeepEqual(a.OwnerReferences, b.OwnerReferences) &&
		slices.EqualFunc(a.Results, b.Results, func(x, y openreports.ReportResult) bool {
			x.Timestamp = y.Timestamp
			return equality.Semantic.DeepEqual(x, y)
		})
}

func byNamespace(report *audit.Report, owner metav1.OwnerReference) map[string]*openreports.Report {
	reports := map[string]*openreports.Report{}
	for _, finding := range report.Findings {
		r := reports[finding.Namespace]
		if r == nil {
			r = &openreports.Report{
				ObjectMeta: metav1.ObjectMeta{
					Namespace: finding.Namespace, Name: name, OwnerReferences: []metav1.OwnerReference{owner},
					Labels: map[string]string{"app.kubernetes.io/managed-by": name},
				},
				Source:        name,
				Configuration: &openreports.ReportConfiguration{Limits: openreports.Limits{MaxResults: maxResults}},
			}
			reports[finding.Namespace] = r
		}
		result, tally := openreports.Result("warn"), &r.Summary.Warn
		if finding.Excepted {
			result, tally = "skip", &r.Summary.Skip
		} else if finding.Mode == rules.Deny {
			result, tally = "fail", &r.Summary.Fail
		}
		*tally++
		if len(r.Results) < maxResults {
			r.Results = append(r.Results, openreports.ReportResult{
				Source: name, Policy: finding.Rule, Result: result, Description: finding.Message, Scored: true,
				Timestamp:  metav1.Timestamp{Seconds: report.Time.Unix()},
				Properties: map[string]string{"mode": string(finding.Mode)},
				Subjects: []corev1.ObjectReference{{
					APIVersion: finding.APIVersion, Kind: finding.Kind, Namespace: finding.Namespace, Name: finding.Name, UID: types.UID(finding.UID),
				}},
			})
		}
	}
	return reports
}
