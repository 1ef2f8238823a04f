package simcloud

import "maps"

// Count describes a set of calls.
type Count struct {
	// InFlight is how many run now.
	InFlight int
	// Peak is the most that were in flight when one arrived, itself included, since ResetPeaks.
	// Calls that outlast a lowered limit therefore show only if another starts beside them.
	Peak int
	// Started counts those that were let in, and Completed those of them that were answered.
	Started, Completed int
	// Refused counts those that were turned away, for any reason.
	Refused int
}

// Stats count the calls of one Work: in total, by calling process and by account.
type Stats struct {
	Count
	ByCaller, ByAccount map[string]Count
}

// Object is what the service has seen of one bucket.
type Object struct {
	// Exists is true from a completed PUT until a completed DELETE.
	Exists bool
	// Generation is that of the last completed PUT.
	Generation int64
	// SyncCalls and AsyncCalls count the calls that were let in.
	SyncCalls, AsyncCalls int
	// Overlaps counts the writes that were refused because another was running.
	Overlaps int

	writing bool
}

// Stats returns the counts of one Work, all taken at one instant.
func (c *Cloud) Stats(work Work) Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.lanes[work].stats
	stats.ByCaller = maps.Clone(stats.ByCaller)
	stats.ByAccount = maps.Clone(stats.ByAccount)
	return stats
}

// ResetPeaks sets every peak to zero.
func (c *Cloud) ResetPeaks() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for work := range c.lanes {
		stats := &c.lanes[work].stats
		stats.Peak = 0
		for _, counts := range []map[string]Count{stats.ByCaller, stats.ByAccount} {
			for name, count := range counts {
				count.Peak = 0
				counts[name] = count
			}
		}
	}
}

// Objects returns every bucket that a call has named, by "namespace/name".
func (c *Cloud) Objects() map[string]Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	objects := make(map[string]Object, len(c.objects))
	for key, object := range c.objects {
		objects[key] = *object
	}
	return objects
}

// Object returns one bucket, which is zero if no call has named it.
func (c *Cloud) Object(namespace, name string) Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	if object := c.objects[namespace+"/"+name]; object != nil {
		return *object
	}
	return Object{}
}

// OpenSessions returns how many sessions have been opened and not closed.
func (c *Cloud) OpenSessions() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.sessions)
}

// record changes the three counts that a call belongs to.
func (s *Stats) record(c *call, change func(*Count)) {
	caller, account := s.ByCaller[c.caller], s.ByAccount[c.account]
	change(&s.Count)
	change(&caller)
	change(&account)
	s.ByCaller[c.caller] = caller
	s.ByAccount[c.account] = account
}

func (c *Count) refuse()  { c.Refused++ }
func (c *Count) abandon() { c.InFlight-- }

func (c *Count) start() {
	c.Started++
	c.InFlight++
	c.Peak = max(c.Peak, c.InFlight)
}

func (c *Count) complete() {
	c.InFlight--
	c.Completed++
}
