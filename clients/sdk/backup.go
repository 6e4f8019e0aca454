package sdk

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	"headroom.dev/headroom/internal/wire"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// Backup writes a copy of one server's store, as of one moment. After an error, what was written is no backup.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := headroomv1.NewBackupServiceClient(c.reader).Backup(ctx, &headroomv1.BackupRequest{})
	if err != nil {
		return err
	}
	_, err = io.Copy(w, wire.Joined(func() ([]byte, error) {
		part, err := stream.Recv()
		return part.GetData(), err
	}))
	return err
}

// Restore adds a backup to every server, and gives the first one's answer. It fails if any server does; trying again is safe.
// With more than one server, the backup must be an io.Seeker.
func (c *Client) Restore(ctx context.Context, backup io.Reader) (first *headroomv1.RestoreResponse, _ error) {
	seeker, _ := backup.(io.Seeker)
	for i, conn := range c.writers {
		if len(c.writers) > 1 {
			if seeker == nil {
				return nil, errors.New("several servers need a backup that can be read again, such as a file")
			} else if _, err := seeker.Seek(0, io.SeekStart); err != nil {
				return nil, err
			}
		}
		resp, err := restore(ctx, conn, backup)
		if err != nil {
			return nil, c.writeError(i, err)
		} else if i == 0 {
			first = resp
		}
	}
	return first, nil
}

func restore(ctx context.Context, conn *grpc.ClientConn, backup io.Reader) (*headroomv1.RestoreResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := headroomv1.NewBackupServiceClient(conn).Restore(ctx)
	if err != nil {
		return nil, err
	}
	// A send reports a refusal as io.EOF, and leaves its cause to the answer.
	send := wire.Parts(func(data []byte) error { return stream.Send(&headroomv1.RestoreRequest{Data: data}) })
	if _, err := io.Copy(send, backup); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return stream.CloseAndRecv()
}
