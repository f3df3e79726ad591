// Runs one workload on Go. The command line and the output are those of workloads/main.c.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

func sleepers(count uint64) uint64 {
	var all sync.WaitGroup
	var done atomic.Uint64
	all.Add(int(count))
	for i := uint64(0); i < count; i++ {
		go func() {
			time.Sleep(10 * time.Millisecond)
			done.Add(1)
			all.Done()
		}()
	}
	all.Wait()
	return done.Load()
}

func fanIn(count uint64) uint64 {
	const senders = 4
	numbers := make(chan uint64, 1024)
	for first := uint64(0); first < senders; first++ {
		go func(number uint64) {
			for ; number < count; number += senders {
				numbers <- number
			}
		}(first)
	}
	var done, sum uint64
	for ; done < count; done++ {
		sum += <-numbers
	}
	if sum != count*(count-1)/2 {
		panic("a number was lost")
	}
	return done
}

func usage() {
	fmt.Fprintln(os.Stderr, "usage: bench-go sleepers|fan-in WORKERS COUNT")
	os.Exit(2)
}

func main() {
	if len(os.Args) != 4 {
		usage()
	}
	workload := map[string]func(uint64) uint64{"sleepers": sleepers, "fan-in": fanIn}[os.Args[1]]
	workers, _ := strconv.Atoi(os.Args[2])
	count, _ := strconv.ParseUint(os.Args[3], 10, 63)
	if workload == nil || workers < 1 || count < 1 {
		usage()
	}
	runtime.GOMAXPROCS(workers)
	start := time.Now()
	done := workload(count)
	fmt.Printf("{\"done\": %d, \"nanoseconds\": %d}\n", done, time.Since(start).Nanoseconds())
}
