package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/recipes"
	"github.com/coordd/coordd/server/servertest"
)

// connect starts a server for one example. A program would call client.Connect
// with the addresses of its ensemble.
func connect() (ctx context.Context, c *client.Client, stop func()) {
	ensemble := must(servertest.Start(servertest.Options{}))
	c = must(client.Connect(context.Background(), ensemble.ConnectString()))
	return context.Background(), c, func() { check(errors.Join(c.Close(), ensemble.Close())) }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func ExampleLock() {
	ctx, c, stop := connect()
	defer stop()

	lock := recipes.NewLock(c, "/locks/nightly")
	grant := must(lock.Lock(ctx))
	// Work under grant.Context(), and send grant.Token() with each request to what the lock protects.
	_, err := lock.TryLock(ctx)
	fmt.Println(err)
	check(grant.Release(ctx))
	fmt.Println(context.Cause(grant.Context()))
	// Output:
	// lock "/locks/nightly": held by another
	// the grant was released
}

func ExampleGrant_Guard() {
	ctx, c, stop := connect()
	defer stop()

	grant := must(recipes.NewLock(c, "/locks/report").Lock(ctx))
	var tx client.Txn
	grant.Guard(&tx)
	tx.Create("/report", []byte("done"))

	check(c.Delete(ctx, grant.Path(), client.AnyVersion)) // An operator breaks the lock.
	fmt.Println(errors.Is(c.Commit(ctx, &tx), recipes.ErrLost))
	// Output: true
}

func ExampleSimpleLock() {
	ctx, c, stop := connect()
	defer stop()

	grant := must(recipes.NewSimpleLock(c, "/busy").Lock(ctx))
	fmt.Println(must(c.Exists(ctx, "/busy")))
	check(grant.Release(ctx))
	fmt.Println(must(c.Exists(ctx, "/busy")))
	// Output:
	// true
	// false
}

func ExampleRWLock() {
	ctx, c, stop := connect()
	defer stop()

	lock := recipes.NewRWLock(c, "/locks/catalog")
	write := must(lock.Lock(ctx))
	_, err := lock.TryRLock(ctx)
	fmt.Println("a reader must wait:", errors.Is(err, recipes.ErrBusy))

	read := must(write.Downgrade(ctx))
	_, err = lock.TryRLock(ctx)
	fmt.Println("a reader must wait:", errors.Is(err, recipes.ErrBusy))
	check(read.Release(ctx))
	// Output:
	// a reader must wait: true
	// a reader must wait: false
}

func ExampleSemaphore() {
	ctx, c, stop := connect()
	defer stop()

	restarts := recipes.NewSemaphore(c, "/restarts", 2)
	for range 3 {
		_, err := restarts.TryAcquire(ctx)
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// <nil>
	// acquire "/restarts": held by another
}

func ExampleElection() {
	ctx, c, stop := connect()
	defer stop()

	election := recipes.NewElection(c, "/scheduler")
	leadership := must(election.Campaign(ctx, []byte("starting")))
	check(leadership.Publish(ctx, []byte("10.0.0.7:8080")))

	for leader, err := range election.Observe(ctx) {
		if check(err); leader.Token == 0 {
			fmt.Println("nobody leads")
			break
		}
		fmt.Printf("%s leads\n", leader.Value)
		check(leadership.Resign(ctx))
	}
	// Output:
	// 10.0.0.7:8080 leads
	// nobody leads
}

func ExampleGroup() {
	ctx, c, stop := connect()
	defer stop()

	service := recipes.NewGroup(c, "/services/search")
	first := must(service.Join(ctx, []byte("10.0.0.1:9200")))
	must(service.Join(ctx, []byte("10.0.0.2:9200")))

	for instances, err := range service.Observe(ctx) {
		check(err)
		fmt.Printf("%d up, the oldest at %s\n", len(instances), instances[0].Data)
		if len(instances) == 1 {
			break
		}
		check(first.Leave(ctx))
	}
	// Output:
	// 2 up, the oldest at 10.0.0.1:9200
	// 1 up, the oldest at 10.0.0.2:9200
}

func ExampleBarrier() {
	ctx, c, stop := connect()
	defer stop()

	migration := recipes.NewBarrier(c, "/migrating")
	check(migration.Raise(ctx))
	var worker sync.WaitGroup
	worker.Go(func() {
		check(migration.Wait(ctx))
		fmt.Println("back to work")
	})
	fmt.Println("migrated")
	check(migration.Lower(ctx))
	worker.Wait()
	// Output:
	// migrated
	// back to work
}

func ExampleDoubleBarrier() {
	ctx, c, stop := connect()
	defer stop()

	var workers sync.WaitGroup
	for range 2 {
		workers.Go(func() {
			round := must(recipes.NewDoubleBarrier(c, "/step", 2).Enter(ctx))
			fmt.Println("computing")
			check(round.Leave(ctx))
			fmt.Println("all done")
		})
	}
	workers.Wait()
	// Output:
	// computing
	// computing
	// all done
	// all done
}

func ExampleCounter() {
	ctx, c, stop := connect()
	defer stop()

	builds := recipes.NewCounter(c, "/counters/builds")
	fmt.Println(must(builds.Add(ctx, 1)), must(builds.Add(ctx, 10)), must(builds.Get(ctx)))
	// Output: 1 11 11
}

func ExampleQueue() {
	ctx, c, stop := connect()
	defer stop()

	jobs := recipes.NewQueue(c, "/jobs")
	check(jobs.Put(ctx, []byte("resize")))
	check(must(jobs.Take(ctx)).Release(ctx)) // This consumer fails, so the item comes back.

	item := must(jobs.Take(ctx))
	fmt.Printf("%s\n", item.Data)
	check(item.Done(ctx))
	_, err := jobs.TryTake(ctx)
	fmt.Println(err)
	// Output:
	// resize
	// take from "/jobs": no item is free
}

func ExampleCache() {
	ctx, c, stop := connect()
	defer stop()
	must(c.CreateWithParents(ctx, "/config/limit", []byte("100")))

	cache := recipes.NewCache("/config", func(change recipes.Change) { fmt.Println(change.Type, change.Path) })
	go func() { log.Println(cache.Follow(ctx, c)) }()
	<-cache.Ready()
	limit, _ := cache.Get("/config/limit")
	fmt.Printf("%s\n", limit.Data)
	// Output:
	// created /config
	// created /config/limit
	// 100
}
