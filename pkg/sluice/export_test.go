package sluice

// ForgetUngovernedWarnings lets a test see a warning that another has had.
func ForgetUngovernedWarnings() { warnedTypes.Clear() }
