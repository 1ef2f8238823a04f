package slots

// Obstacle is what keeps a group from getting a slot.
type Obstacle uint8

// The values of Obstacle, and their number.
const (
	NoObstacle Obstacle = iota
	Paused
	Throttled
	OverBudget
	RateLimit
	RetryRate
	ReconcileLimit
	CallLimit
	Obstacles
)

// Obstacle returns what keeps the group from getting a slot of the resource, and whose it is: a
// budget's ID, or the PausedBy of a Selection.
func (g *Group) Obstacle(r Resource) (obstacle Obstacle, source string) {
	q, gate := g.queue, g.closedGate(r)
	if gate == nil {
		gate = q.holdQueueGate()
	}
	switch {
	case gate == nil:
		return NoObstacle, ""
	case gate.account.budget == &q.pause:
		return Paused, ""
	case gate.account.budget == &q.selectionPause:
		return Paused, g.Selection.PausedBy
	case g.throttled() || gate.account.budget == &q.throttle:
		return Throttled, ""
	case gate.account.budget == &q.retries:
		return RetryRate, ""
	case gate.account.budget != &q.own:
		return OverBudget, gate.account.budget.ID
	case gate == &gate.account.gates[Calls]:
		return CallLimit, ""
	case gate.room() > 0 && gate.tokens != nil:
		return RateLimit, ""
	default:
		return ReconcileLimit, ""
	}
}
