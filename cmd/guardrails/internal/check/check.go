// Package check judges manifests as admission would, by the Go rules and the CEL policies, against a snapshot.
package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/parallel"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/policy"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/repository"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/vmbuilder"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// A request is the creation or update that applying a manifest would be.
type request struct {
	*snapshot.Object
	// old is nil on a create.
	old *snapshot.Object
	// matched says that some policy is about the request. findings and err are the policies' outcome.
	matched  bool
	findings []finding.Finding
	err      error
}

func (r request) oldTyped() object.Object {
	if r.old == nil && r.SetsOverheadRatio() {
		// Harvester creates this Setting itself, without a value.
		return &object.Setting{Meta: object.Meta{Name: r.Name}}
	}
	return cmp.Or(r.old, &snapshot.Object{}).Typed
}

// judged includes the changes to a quota, a Setting or a PVC.
func (r request) judged() bool {
	return r.Judged() || r.oldTyped() != nil && rules.Judged(r.Typed.Kind(), rules.Update)
}

// Run judges each deployment by itself. The namespaces, quotas, PVCs and classes among the plain manifests count for all.
func Run(ctx context.Context, s *snapshot.Snapshot, contents *repository.Contents, now time.Time) (*Report, error) {
	c := &checker{Snapshot: s, now: now, report: NewReport(contents.Skipped), imageClasses: map[string]string{}}
	for _, obj := range s.Existing(object.KindImage) {
		image := obj.(*object.Image)
		c.imageClasses[image.Namespace+"/"+image.Name] = image.Status.StorageClassName
	}
	c.bounds = slices.DeleteFunc(contents.Documents(), func(d *manifest.Document) bool {
		return d.APIVersion != "v1" || d.Kind != string(object.KindQuota) && d.Kind != string(object.KindLimitRange)
	})
	for i, deployment := range contents.Deployments {
		run := func() error { return c.run(ctx, deployment) }
		var err error
		if i < len(contents.Deployments)-1 {
			err = s.Try(run)
		} else {
			err = run()
		}
		if err != nil {
			return nil, err
		}
	}
	c.report.Problems = manifest.Distinct(slices.Concat(s.Problems, contents.Problems, contents.Unbuilt, c.report.Problems))
	c.report.Notes = slices.Concat(contents.Notes, sumUp(c.repeats))
	return c.report, nil
}

type checker struct {
	*snapshot.Snapshot
	now    time.Time
	report *Report
	// imageClasses has the storage class that Harvester made for each known image.
	imageClasses map[string]string
	// shared are the plain manifests that rules consult.
	shared  []*snapshot.Object
	repeats []manifest.Problem
	// bounds are the quotas and LimitRanges of all deployments.
	bounds []*manifest.Document
}

// run judges manifests as if they were applied in order, after the namespaces, quotas, PVCs and classes among
// them. One that exists already is an update. One that is denied does not count against those that follow.
func (c *checker) run(ctx context.Context, deployment *repository.Deployment) error {
	c.Remove(deployment.Destroyed)
	c.addOld(deployment)
	objects := c.decode(deployment.Documents)
	consulted := slices.Concat(c.shared, objects)
	c.Consult(consulted)
	if deployment.Name == "" {
		c.shared = slices.DeleteFunc(slices.Clone(objects), (*snapshot.Object).Judged)
	}
	evaluator, err := c.Evaluator()
	if err != nil {
		return err
	}
	// Defaults and policies do not depend on other VMs, so they need no order.
	requests := parallel.Map(objects, func(o *snapshot.Object) request { return applyPolicies(ctx, c.Snapshot, evaluator, o) })
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, r := range requests {
		// A VM's storage class can depend on an image that comes later.
		if _, ok := r.Typed.(*object.Image); ok && r.old == nil {
			c.Admit(r.Object)
		}
	}
	batch := batch{checker: c, requests: requests, counts: newCounts(c.Snapshot, consulted)}
	var judged []request
	for i, r := range requests {
		switch {
		case r.err != nil && len(variablesOf(r.Document)) > 0:
			c.report.add(unsubstituted(r.Document))
		case r.err != nil:
			c.report.Problems = append(c.report.Problems, r.Problem("", "%v", r.err))
		case r.matched || r.judged():
			result := batch.judge(i)
			c.report.add(result)
			r.findings = result.Findings
			judged = append(judged, r)
		case bearsOnVerdicts(r.Object) && len(variablesOf(r.Document)) > 0:
			c.report.add(unsubstituted(r.Document))
		case !r.Origin.Holder:
			c.report.Summary.Unrelated++
		}
	}
	c.noteRepeats(requests)
	// Finding a line parses the source again, which is too slow for the loop above.
	parallel.Map(judged, func(r request) struct{} {
		lineOf := r.Lines()
		for i, f := range r.findings {
			r.findings[i].Line = lineOf(f.Field)
		}
		return struct{}{}
	})
	return nil
}

func (c *checker) addOld(deployment *repository.Deployment) {
	old := slices.DeleteFunc(slices.Clone(deployment.Old), func(d *manifest.Document) bool {
		d.JSON = vmbuilder.FillImageClasses(d.JSON, c.imageClasses)
		return d.Origin.Template || undecodable(d) || deployment.IsPlan && c.Stored(&snapshot.Object{Document: d}) != nil
	})
	c.AddOld(manifest.Set{Documents: old})
}

// decode reports the documents that cannot be judged, and returns the others.
func (c *checker) decode(documents []*manifest.Document) []*snapshot.Object {
	documents = slices.DeleteFunc(slices.Clone(documents), func(d *manifest.Document) bool {
		if d.Origin.Via != "" {
			d.JSON = vmbuilder.FillImageClasses(d.JSON, c.imageClasses)
		}
		skip := undecodable(d)
		if skip {
			c.report.add(unsubstituted(d))
		}
		return skip
	})
	objects, problems := c.Decode(manifest.Set{Documents: documents})
	c.report.Problems = append(c.report.Problems, problems...)
	c.nameReplicas(objects)
	return slices.DeleteFunc(objects, func(o *snapshot.Object) bool {
		var field string
		if vm, ok := o.Typed.(*object.VM); ok && (vm.Spec.Template == nil || vm.Spec.Template.Spec == nil) {
			field = "spec.template.spec"
		} else if vmi, ok := o.Typed.(*object.VMI); ok && vmi.Spec == nil {
			field = "spec"
		} else {
			return false
		}
		hint := "; if it is a patch, check what it is applied to, or exclude it"
		if o.Origin.Via != "" {
			hint = ", as " + o.Origin.Via + " makes it"
		}
		c.report.Problems = append(c.report.Problems, o.Problem(field, "%s is missing from this %s%s", field, o.Kind, hint))
		return true
	})
}

// nameReplicas gives the instances of a replica set the names of those that it has, so that they do not count twice.
func (c *checker) nameReplicas(objects []*snapshot.Object) {
	instances := sync.OnceValue(func() map[[2]string][]string {
		bySet := map[[2]string][]string{}
		for _, vmi := range c.Existing(object.KindVMI) {
			meta := vmi.Metadata()
			set := [2]string{meta.Namespace, meta.OwnerOfKind("VirtualMachineInstanceReplicaSet")}
			bySet[set] = append(bySet[set], meta.Name)
		}
		return bySet
	})
	for _, o := range objects {
		if o.Origin.ReplicaSet == "" {
			continue
		} else if names := instances()[[2]string{o.Namespace, o.Origin.ReplicaSet}]; o.Origin.Replica < len(names) {
			o.Name, o.Typed.Metadata().Name = names[o.Origin.Replica], names[o.Origin.Replica]
		}
	}
}

// noteRepeats points out each object that is given more than once.
func (c *checker) noteRepeats(requests []request) {
	first := map[snapshot.Key]*snapshot.Object{}
	for _, r := range requests {
		if earlier := first[r.Key()]; earlier != nil {
			c.repeats = append(c.repeats, r.Problem("", "%s %q was already given at %s:%d; the one applied last wins", r.Kind, r.Name, earlier.File, earlier.Line("")))
		} else if r.Name != "" && !r.Origin.Template && r.Kind != string(object.KindNamespace) && !variable.MatchString(r.Name) {
			first[r.Key()] = r.Object
		}
	}
}

func sumUp(repeats []manifest.Problem) (notes []string) {
	most := 3
	if len(repeats) == most+1 {
		most++
	}
	for _, repeat := range repeats[:min(len(repeats), most)] {
		notes = append(notes, repeat.Error())
	}
	if len(repeats) > most {
		notes = append(notes, fmt.Sprintf("%d more objects were already given", len(repeats)-most))
	}
	return notes
}

func applyPolicies(ctx context.Context, s *snapshot.Snapshot, evaluator *policy.Evaluator, o *snapshot.Object) request {
	r, operation := request{Object: o, old: s.Stored(o)}, admissionv1.Create
	if r.old != nil {
		operation = admissionv1.Update
	}
	s.Prepare(o, r.oldTyped())
	if why := s.Config.Unknown(o.Namespace); why != "" {
		r.matched, r.findings = true, []finding.Finding{finding.Skipped(config.UnknownRule, why)}
		return r
	}
	if r.matched = s.Policies.Matches(o.GroupVersionKind(), operation); r.matched {
		r.findings, r.err = snapshot.Evaluate(ctx, evaluator, o, r.old)
	}
	// An object that a rule guards by name very likely exists.
	if r.old == nil && !s.Policies.Complete {
		for _, rule := range s.Policies.UpdateRules(o.Kind, o.Name) {
			r.matched = true
			r.findings = append(r.findings, finding.Skipped(rule, "it judges a change, and the stored object is unknown"))
		}
	}
	return r
}
