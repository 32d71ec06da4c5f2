package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const seedClients = 16

// etcdPrefixes says where the API server keeps each kind.
var etcdPrefixes = map[string]string{
	"VirtualMachine":         "/registry/kubevirt.io/virtualmachines",
	"VirtualMachineInstance": "/registry/kubevirt.io/virtualmachineinstances",
	"PersistentVolumeClaim":  "/registry/persistentvolumeclaims",
	"Pod":                    "/registry/pods",
}

// seeder writes objects straight into etcd. Creating them through the API server would take most of a run.
type seeder struct {
	cluster *sandbox.Cluster
	http    http.Client

	mu sync.Mutex
	// samples has, for each kind, what the API server made of the first object in a dry run.
	samples map[string]client.Object
}

func newSeeder(cluster *sandbox.Cluster) *seeder {
	return &seeder{
		cluster: cluster, samples: map[string]client.Object{},
		http: http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: seedClients}},
	}
}

// put gives each object the metadata that a create would.
func (s *seeder) put(ctx context.Context, objects ...client.Object) error {
	for _, obj := range objects {
		kind := obj.GetObjectKind().GroupVersionKind().Kind
		sample, err := s.sample(ctx, kind, obj)
		if err != nil {
			return err
		}
		obj.SetUID(uuid.NewUUID())
		obj.SetCreationTimestamp(metav1.Now())
		obj.SetGeneration(sample.GetGeneration())
		obj.SetFinalizers(sample.GetFinalizers())
		obj.SetManagedFields(sample.GetManagedFields())
		if err := s.write(ctx, path.Join(etcdPrefixes[kind], obj.GetNamespace(), obj.GetName()), build.JSON(obj)); err != nil {
			return err
		}
	}
	return nil
}

func (s *seeder) sample(ctx context.Context, kind string, obj client.Object) (client.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.samples[kind] == nil {
		sample := obj.DeepCopyObject().(client.Object)
		// Kubernetes refuses pods and PVCs until it has counted a new quota's use.
		if err := sandbox.Eventually(ctx, func(ctx context.Context) error { return s.cluster.Client.Create(ctx, sample, client.DryRunAll) }); err != nil {
			return nil, err
		}
		s.samples[kind] = sample
	}
	return s.samples[kind], nil
}

func (s *seeder) write(ctx context.Context, key string, value []byte) error {
	body := build.JSON(map[string][]byte{"key": []byte(key), "value": value})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.cluster.EtcdURL()+"/v3/kv/put", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := s.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = errors.Join(err, fmt.Errorf("etcd refused %s: %s", key, answer))
	}
	return err
}
