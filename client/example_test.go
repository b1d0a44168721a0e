package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/server/servertest"
)

func Example() {
	ensemble, err := servertest.Start(servertest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer ensemble.Close()
	ctx := context.Background()
	c, err := client.Connect(ctx, ensemble.ConnectString())
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	// Requests take effect in order, so there is no need to wait for each.
	c.CreateAsync(ctx, "/config", []byte("v1"))
	node, changed, err := c.GetWatch(ctx, "/config")
	if err != nil {
		log.Fatal(err)
	}

	var tx client.Txn
	tx.Set("/config", []byte("v2"), node.Version)
	backup := tx.Create("/config/old-", node.Data, client.Sequential)
	if err := c.Commit(ctx, &tx); err != nil {
		log.Fatal(err)
	}
	fmt.Println((<-changed).Type, backup.Path)

	err = c.Commit(ctx, &tx)
	fmt.Println(errors.Is(err, client.ErrBadVersion), err)
	// Output:
	// changed /config/old-0000000000
	// true commit, step 1: set "/config": version does not match
}

func ExampleRun() {
	ensemble, err := servertest.Start(servertest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer ensemble.Close()

	sessions := 0
	err = client.Run(context.Background(), ensemble.ConnectString(), func(ctx context.Context, c *client.Client) error {
		if _, err := c.Create(ctx, "/alive", nil, client.Ephemeral); err != nil {
			return err
		}
		sessions++
		fmt.Println("registered in session", sessions)
		if sessions == 2 {
			return nil
		}
		if err := ensemble.ExpireSession(c.SessionID()); err != nil {
			return err
		}
		<-ctx.Done()
		return context.Cause(ctx)
	})
	fmt.Println(err)
	// Output:
	// registered in session 1
	// registered in session 2
	// <nil>
}
