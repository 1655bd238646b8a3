package backend

import "os"

// widen does nothing: macOS sizes its pipes itself.
func widen(*os.File) {}

// memoryWatch has nothing to ask, since macOS does not say why it killed a process.
type memoryWatch struct{}

func watchMemory() memoryWatch { return memoryWatch{} }

func (memoryWatch) verdict(int) string { return "" }

// inhibitor keeps the machine awake for as long as the command that follows it runs.
func inhibitor(string) []string { return []string{"caffeinate", "-i"} }
