// Package etcdclient talks to one member of a hosted etcd at a time.
// It calls etcd's gRPC API directly, since clientv3 waits and retries until its deadline where a member is down.
package etcdclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
)

const (
	// A member that has started without a quorum accepts connections, and then says nothing.
	connectTimeout = 2 * time.Second
	callTimeout    = 4 * time.Second
	// hashTimeout is for reading the whole database.
	hashTimeout = 20 * time.Second
	// maxAnswer is far more than any of these calls returns.
	maxAnswer = 64 << 10
)

// Client has a connection to one member. Each call has its own time limit.
type Client struct {
	conn        *grpc.ClientConn
	cluster     etcdserverpb.ClusterClient
	maintenance etcdserverpb.MaintenanceClient
	kv          etcdserverpb.KVClient
}

// New dials nothing but address, with no proxy and no DNS. The member's certificate must have serverName.
// files are ca.crt, client.crt and client.key.
func New(address netip.AddrPort, serverName string, files map[string][]byte) (*Client, error) {
	pair, err := tls.X509KeyPair(files["client.crt"], files["client.key"])
	if err != nil {
		return nil, fmt.Errorf("reading the client certificate for etcd: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(files["ca.crt"])
	config := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: roots, MinVersion: tls.VersionTLS12}
	conn, err := grpc.NewClient("passthrough:///"+address.String(),
		grpc.WithNoProxy(), grpc.WithAuthority(serverName), grpc.WithTransportCredentials(credentials.NewTLS(config)),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswer)),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: connectTimeout}))
	if err != nil {
		return nil, err
	}
	return &Client{conn, etcdserverpb.NewClusterClient(conn), etcdserverpb.NewMaintenanceClient(conn), etcdserverpb.NewKVClient(conn)}, nil
}

// Close ends the connection.
func (c *Client) Close() { _ = c.conn.Close() }

func call[Request, Response any](ctx context.Context, method func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := method(ctx, request)
	return response, rpctypes.Error(err)
}

// Status is the member's own view. A learner answers too.
func (c *Client) Status(ctx context.Context) (*etcdserverpb.StatusResponse, error) {
	return call(ctx, c.maintenance.Status, &etcdserverpb.StatusRequest{})
}

// Members is linearizable, so an answer shows that the member is part of a quorum, and has caught up.
func (c *Client) Members(ctx context.Context) ([]*etcdserverpb.Member, error) {
	list, err := call(ctx, c.cluster.MemberList, &etcdserverpb.MemberListRequest{Linearizable: true})
	return list.GetMembers(), err
}

// AddLearner adds a member without a vote.
func (c *Client) AddLearner(ctx context.Context, peerURL string) error {
	_, err := call(ctx, c.cluster.MemberAdd, &etcdserverpb.MemberAddRequest{PeerURLs: []string{peerURL}, IsLearner: true})
	return err
}

// Promote is refused until the learner has caught up.
func (c *Client) Promote(ctx context.Context, id uint64) error {
	_, err := call(ctx, c.cluster.MemberPromote, &etcdserverpb.MemberPromoteRequest{ID: id})
	return err
}

// Remove removes a member for good: its ID can never join again.
func (c *Client) Remove(ctx context.Context, id uint64) error {
	_, err := call(ctx, c.cluster.MemberRemove, &etcdserverpb.MemberRemoveRequest{ID: id})
	return err
}

// MoveLeader must be asked of the leader.
func (c *Client) MoveLeader(ctx context.Context, to uint64) error {
	_, err := call(ctx, c.maintenance.MoveLeader, &etcdserverpb.MoveLeaderRequest{TargetID: to})
	return err
}

// Alarms returns the cluster's.
func (c *Client) Alarms(ctx context.Context) ([]*etcdserverpb.AlarmMember, error) {
	list, err := call(ctx, c.maintenance.Alarm, &etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_GET})
	return list.GetAlarms(), err
}

// Disarm clears one alarm.
func (c *Client) Disarm(ctx context.Context, alarm *etcdserverpb.AlarmMember) error {
	_, err := call(ctx, c.maintenance.Alarm, &etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_DEACTIVATE, MemberID: alarm.MemberID, Alarm: alarm.Alarm})
	return err
}

// Defragment starts to defragment the member, which goes on past the time limit, and answers nothing until it is done.
func (c *Client) Defragment(ctx context.Context) error {
	_, err := call(ctx, c.maintenance.Defragment, &etcdserverpb.DefragmentRequest{})
	return ignoreTimeout(err)
}

// Compact drops the history before a revision. That too goes on past the time limit.
func (c *Client) Compact(ctx context.Context, revision int64) error {
	_, err := call(ctx, c.kv.Compact, &etcdserverpb.CompactionRequest{Revision: revision, Physical: true})
	return ignoreTimeout(err)
}

func ignoreTimeout(err error) error {
	if status.Code(err) == codes.DeadlineExceeded {
		return nil
	}
	return err
}

// IsCompacted reports whether the history before a revision is gone.
func (c *Client) IsCompacted(ctx context.Context, revision int64) (bool, error) {
	_, err := call(ctx, c.kv.Range, &etcdserverpb.RangeRequest{Key: []byte{0}, Revision: revision - 1, CountOnly: true})
	if errors.Is(err, rpctypes.ErrCompacted) {
		return true, nil
	}
	return false, err
}

// Hash is the same on all members that have the same data at a revision. Revision 0 is the member's newest.
func (c *Client) Hash(ctx context.Context, revision int64) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, hashTimeout)
	defer cancel()
	hash, err := c.maintenance.HashKV(ctx, &etcdserverpb.HashKVRequest{Revision: revision})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d to %d: %x", hash.CompactRevision, hash.HashRevision, hash.Hash), nil
}
