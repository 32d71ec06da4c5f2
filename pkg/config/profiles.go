package config

// Profiles returns the top level's profile and every tenant's.
func (c *Config) Profiles() []*Profile {
	profiles := []*Profile{c.top}
	for _, t := range c.tenants {
		profiles = append(profiles, t.profile)
	}
	return profiles
}
