// Computes, and then waits in a system call. It reports as accuracy/steady.c does.
package main

import (
	"fmt"
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

func threadCPU() int64 {
	const threadClock = 3
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, threadClock, uintptr(unsafe.Pointer(&now)), 0)
	return now.Nano()
}

//go:noinline
func spin() (sum int) {
	for threadCPU() < 200e6 {
		for i := 0; i < 2000000; i++ {
			sum += i ^ sum
		}
	}
	return sum
}

//go:noinline
func nap() {
	left := syscall.NsecToTimespec(400e6)
	for syscall.Nanosleep(&left, &left) != nil {
	}
}

func init() { runtime.LockOSThread() }

func main() {
	start := time.Now()
	spin()
	nap()
	fmt.Printf(`{"name": "first", "pid": %d, "tid": %d, "cpu": %d, "wall": %d}`+"\n",
		syscall.Getpid(), syscall.Gettid(), threadCPU(), time.Since(start))
}
