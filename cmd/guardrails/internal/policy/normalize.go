package policy

import (
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
)

// normalize gives a built-in object the form in which policies see it: quantities are canonical
// text ("0.5" is "500m"), and null and unknown fields are gone. Other kinds stay as they are.
func normalize(object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if object == nil || !scheme.Scheme.Recognizes(object.GroupVersionKind()) {
		return object, nil
	}
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	if value := hugeQuantity(object.Object, "", ""); value != "" {
		return nil, fmt.Errorf("not a valid %s: the quantity %.40q has an exponent of more than three digits", object.GetKind(), value)
	}
	// Through JSON, because its errors name the field.
	data, err := json.Marshal(object.Object)
	if err == nil {
		err = json.Unmarshal(data, typed)
	}
	if err != nil {
		return nil, fmt.Errorf("not a valid %s: %w", object.GetKind(), err)
	}
	if namespace, ok := typed.(*corev1.Namespace); ok {
		typed = withNameLabel(namespace)
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return nil, err
	}
	roundResources(content)
	return &unstructured.Unstructured{Object: content}, nil
}

// roundResources rounds limits and requests up to a thousandth, as the API server's defaulting does.
func roundResources(node any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			roundResources(item)
		}
	case map[string]any:
		resources, _ := node["resources"].(map[string]any)
		for _, field := range []string{"limits", "requests"} {
			list, _ := resources[field].(map[string]any)
			for name, value := range list {
				if quantity, err := resource.ParseQuantity(fmt.Sprint(value)); err == nil {
					quantity.RoundUp(resource.Milli)
					list[name] = quantity.String()
				}
			}
		}
		for _, child := range node {
			roundResources(child)
		}
	}
}

var (
	hugeExponent = regexp.MustCompile(`^\s*[-+]?[0-9.]*[eE][-+]?[0-9]{4,}\s*$`)
	// quantityFields hold a quantity or a map of them. Elsewhere such text is as likely a commit hash.
	quantityFields = []string{
		"limits", "requests", "overhead", "sizeLimit", "divisor", "hard", "used", "capacity", "allocatable", "allocatedResources",
		"max", "min", "default", "defaultRequest", "maxLimitRequestRatio", "averageValue", "target",
	}
)

// hugeQuantity finds a value such as "1e-999999999", which keeps Kubernetes' parser busy for minutes.
func hugeQuantity(node any, parent, key string) string {
	switch node := node.(type) {
	case string:
		if (slices.Contains(quantityFields, key) || slices.Contains(quantityFields, parent)) && hugeExponent.MatchString(node) {
			return node
		}
	case []any:
		for _, item := range node {
			if found := hugeQuantity(item, "", ""); found != "" {
				return found
			}
		}
	case map[string]any:
		if key == "labels" || key == "annotations" || key == "data" {
			return ""
		}
		for name, child := range node {
			if found := hugeQuantity(child, key, name); found != "" {
				return found
			}
		}
	}
	return ""
}
