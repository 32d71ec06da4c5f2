package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/spelling"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// layer is the top level or one tenant.
type layer struct {
	// path starts the paths in errors, and source names the layer to a reader.
	path, source string
	// object says that the layer is a GuardrailTenant, which the CEL policies do not see.
	object        bool
	mode, maxMode rules.Mode
	extendLists   bool
	rules         RuleSections
}

// layersFor returns the top level and the tenant that configure a rule in a profile. The tenant may be empty.
func (p *Profile) layersFor(rule *rules.Rule) (top, tenant *layer) {
	switch {
	case p.config.top == nil || p.config.top == p:
		return &p.layer, &layer{}
	case p.layer.object && rule.IsCEL():
		return &p.config.top.layer, &layer{}
	}
	return &p.config.top.layer, &p.layer
}

// resolve makes the profile of a tenant, or of the top level if c has none yet.
func (c *Config) resolve(name string, l layer) (*Profile, error) {
	profile := &Profile{Tenant: name, Rules: make([]Rule, len(c.rules)), config: c, layer: l}
	errs := []error{validateMode(l.path+"mode", l.mode), validateMode(l.path+"maxMode", l.maxMode)}
	for _, id := range slices.Sorted(maps.Keys(l.rules)) {
		if rule := c.find(id); rule == nil {
			errs = append(errs, spelling.Unknown(l.path+"rules", "rule", id, idsOf(c.rules)))
		} else if l.object && rule.IsCEL() {
			errs = append(errs, followsConfigAlone(l.path+"rules."+id, id))
		}
	}
	for i, rule := range c.rules {
		top, tenant := profile.layersFor(rule)
		configured := Rule{Rule: rule}
		if c.top != nil && tenant.rules[rule.ID] == nil {
			configured.Settings = c.top.Rules[i].Settings
		} else {
			var err error
			configured.Settings, err = settingsOf(rule, top, tenant)
			errs = append(errs, err)
		}
		configured.Mode, _ = modeOf(rule, top, tenant)
		profile.Rules[i] = configured
	}
	return profile, errors.Join(errs...)
}

func followsConfigAlone(path, id string) error {
	return fmt.Errorf("%s: %s is a CEL policy, which runs in the API server and follows the chart's config alone; configure it there", path, id)
}

// modeOf takes the most specific mode, and says where it was set. A blanket mode reaches no further than the rule's
// default, or than the mode that the rule was given by name. Both maxModes bound the result.
func modeOf(rule *rules.Rule, top, tenant *layer) (mode rules.Mode, from origin) {
	named, namedBy := top.modeFor(rule.ID), origin{top, "rules"}
	if named == "" && rule.OwnMode() != "" {
		named, namedBy = rule.OwnMode(), origin{key: "definition"}
	}
	mode, from = rule.Default, origin{key: "default"}
	switch own := tenant.modeFor(rule.ID); {
	case own != "":
		mode, from = own, origin{tenant, "rules"}
	case named != "" && (tenant.mode == "" || named.AtMost(mode) == mode):
		mode, from = named, namedBy
		fallthrough
	default:
		blanket := tenant
		if tenant.mode == "" && named == "" {
			blanket = top
		}
		// A tenant's blanket mode that equals the default is the source too, where it overrules a more lenient top level.
		if blanket.mode != "" && blanket.mode.AtMost(mode) == blanket.mode {
			mode, from = blanket.mode, origin{blanket, "mode"}
		}
	}
	for _, l := range []*layer{tenant, top} {
		if capped := mode.AtMost(cmp.Or(l.maxMode, rules.Deny)); capped != mode {
			mode, from = capped, origin{l, "maxMode"}
		}
	}
	if capped := mode.AtMost(rule.Strictest); capped != mode {
		return capped, origin{key: "definition"}
	}
	return mode, from
}

// DeniesAfterRollout reports whether a rule will deny once nothing holds it back in audit or warn. A rule that is
// switched off does not count, and neither does one that by default only warns, unless it was given deny by name.
func (p *Profile) DeniesAfterRollout(id string) bool {
	rule := p.Rule(id)
	if rule.Rule == nil || rule.Mode == rules.Disabled || rules.Deny.AtMost(rule.Strictest) != rules.Deny {
		return false
	}
	top, tenant := p.layersFor(rule.Rule)
	return rule.IsOwn() || rule.Default == rules.Deny || rule.Default == rules.Disabled || cmp.Or(tenant.modeFor(id), top.modeFor(id)) == rules.Deny
}

// origin is a key of a layer. Without a layer, the key is all that there is to say.
type origin struct {
	layer *layer
	key   string
}

func (o origin) String() string {
	if o.layer == nil {
		return o.key
	}
	return o.layer.source + ": " + o.key
}

// modeFor returns "" for a mode that is unset or malformed. overlay reports the latter.
func (l *layer) modeFor(id string) (mode rules.Mode) {
	if written := l.rules[id]["mode"]; written != nil {
		_ = json.Unmarshal(written, &mode)
	}
	return mode
}

func settingsOf(rule *rules.Rule, top, tenant *layer) (rules.Settings, error) {
	settings := rule.NewSettings()
	if err := errors.Join(top.overlay(rule.ID, settings), tenant.overlay(rule.ID, settings)); err != nil {
		return settings, err
	}
	// The tenant's lists are checked before they are extended, so that an index in an error is the tenant's own.
	if err := settings.Validate(); err != nil {
		return settings, fmt.Errorf("%srules.%s.%w", tenant.path, rule.ID, err)
	}
	if !tenant.extendLists {
		return settings, nil
	}
	inherited := rule.NewSettings()
	err := top.overlay(rule.ID, inherited)
	for field, value := range reflect.ValueOf(settings).Elem().Fields() {
		if own, isList := reflect.TypeAssert[[]string](value); isList {
			list, _ := reflect.TypeAssert[[]string](reflect.ValueOf(inherited).Elem().FieldByIndex(field.Index))
			value.Set(reflect.ValueOf(append(list, slices.DeleteFunc(own, func(item string) bool { return slices.Contains(list, item) })...)))
		}
	}
	return settings, err
}

// overlay decodes a rule's keys over settings.
func (l *layer) overlay(id string, settings rules.Settings) error {
	path, section := l.path+"rules."+id, l.rules[id]
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(section)) {
		switch known := append(keysOf(settings), "mode"); {
		case key == "mode":
			var mode rules.Mode
			errs = append(errs, decodeStrictly(path+".mode", section[key], &mode), validateMode(path+".mode", mode))
		case !slices.Contains(known, key):
			errs = append(errs, spelling.Unknown(path, "key", key, known))
		default:
			member, err := json.Marshal(map[string]jsontext.Value{key: jsontext.Value(section[key])})
			errs = append(errs, err, decodeStrictly(path, member, settings))
		}
	}
	return errors.Join(errs...)
}

func validateMode(path string, mode rules.Mode) error {
	if mode == "" || slices.Contains(rules.Modes(), mode) {
		return nil
	}
	var names []string
	for _, known := range rules.Modes() {
		names = append(names, string(known))
	}
	return spelling.Unknown(path, "mode", string(mode), names)
}
