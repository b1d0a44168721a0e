package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
)

const aboutData = `The data is DATA, or standard input if DATA is "-", or what --file holds, byte
for byte. Put -- before DATA that starts with a dash.`

func addFileFlag(cmd *cobra.Command) {
	cmd.Flags().StringP("file", "f", "", "take the data from this `file`")
}

// data returns what a command is to store. Its args are those after the path.
func (t *task) data(cmd *cobra.Command, args []string) ([]byte, error) {
	name, _ := cmd.Flags().GetString("file")
	switch fromFile := cmd.Flags().Changed("file"); {
	case fromFile && len(args) > 0:
		return nil, usagef("give DATA or --file, not both")
	case fromFile:
		return t.readData(cmd.Context(), name)
	case len(args) == 0:
		return []byte{}, nil
	case args[0] == "-":
		return t.readData(cmd.Context(), "-")
	default:
		return []byte(args[0]), nil
	}
}

func (t *task) readData(ctx context.Context, name string) ([]byte, error) {
	limit, err := t.connection.maxRequestBytes()
	if err != nil {
		return nil, err
	}
	input, err := t.openInput(name)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	data, err := interruptibly(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(input, int64(limit)+1)) })
	if len(data) > limit {
		return nil, fmt.Errorf("the data is over the limit of %d bytes; if the servers' jute.maxbuffer is higher, give it as --max-request-bytes", limit)
	}
	return data, err
}

// openInput opens a file, or for "-" standard input.
func (t *task) openInput(name string) (io.ReadCloser, error) {
	switch {
	case name != "-":
		return os.Open(name)
	case t.shell != nil:
		return nil, usagef("standard input is the shell's own; name a file")
	default:
		return io.NopCloser(t.Stdin), nil
	}
}
