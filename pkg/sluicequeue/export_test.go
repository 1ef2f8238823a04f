package sluicequeue

// ForgetEarlyQueues undoes what earlier tests did without Start.
func ForgetEarlyQueues() {
	current.Lock()
	defer current.Unlock()
	current.early = nil
}
