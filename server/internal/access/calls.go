package access

import (
	"context"
	"net/http"
	"path"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// binarySuffix lets metadata hold more than ASCII, as a person's name may.
const binarySuffix = "-bin"

func metadataOf(ctx context.Context) headers {
	return func(name string) []string {
		return append(metadata.ValueFromIncomingContext(ctx, name), metadata.ValueFromIncomingContext(ctx, name+binarySuffix)...)
	}
}

// Interceptors put every gRPC call through the check.
func (g *Guard) Interceptors() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			c, err := g.check(ctx, info.FullMethod, req)
			if err != nil {
				return nil, err
			}
			if c.asTeam {
				ctx = context.WithValue(ctx, asTeamKey{}, true)
			}
			resp, err := handle(ctx, req)
			if rules[info.FullMethod].logged && err == nil && !g.Open() {
				g.opts.Logger.InfoContext(ctx, "changed", "call", path.Base(info.FullMethod), "subject", subjectOf(req, resp), "by", c.Username)
			}
			return resp, err
		}),
		grpc.ChainStreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			if err := g.checkOpening(stream.Context(), info.FullMethod); err != nil {
				return err
			}
			return handle(service, &guardedStream{ServerStream: stream, guard: g, method: info.FullMethod})
		}),
	}
}

// subjectOf names the plan or the exclusion that a call has changed.
func subjectOf(req, resp any) string {
	if created, ok := resp.(*headroomv1.CreateExclusionResponse); ok {
		e := created.GetExclusion()
		return strings.TrimSpace(e.GetId() + " " + e.GetNode() + path.Join(e.GetNamespace(), e.GetWorkload()))
	}
	if deleted, ok := req.(*headroomv1.DeleteExclusionRequest); ok {
		return deleted.GetId()
	}
	return planOf(req)
}

func (g *Guard) check(ctx context.Context, method string, req any) (caller, error) {
	rule, ok := rules[method]
	if !ok {
		return caller{}, status.Errorf(codes.PermissionDenied, "no rule allows %s", method)
	} else if rule.public {
		return caller{}, nil
	}
	c, err := g.authenticate(ctx, metadataOf(ctx))
	if err != nil {
		return c, err
	}
	err = g.authorise(ctx, c, rule, req)
	if rule.teams && status.Code(err) == codes.PermissionDenied {
		c.asTeam = true
		err = g.authoriseTeam(ctx, c, req, status.Convert(err).Message())
	}
	return c, err
}

// checkOpening asks only for credentials where teams may call, since their right depends on the request, which is yet to come.
func (g *Guard) checkOpening(ctx context.Context, method string) (err error) {
	if rules[method].teams {
		_, err = g.authenticate(ctx, metadataOf(ctx))
	} else {
		_, err = g.check(ctx, method, nil)
	}
	return err
}

// A guardedStream checks each message, since a stream may outlive a token or a right.
type guardedStream struct {
	grpc.ServerStream
	guard  *Guard
	method string
	// request is the only one of a stream that teams may open, and otherwise nil. Each answer is checked against it.
	request any
}

func (s *guardedStream) RecvMsg(m any) error {
	if err := s.ServerStream.RecvMsg(m); err != nil {
		return err
	}
	if rules[s.method].teams {
		s.request = m
	}
	return s.check(m)
}

func (s *guardedStream) SendMsg(m any) error {
	if err := s.check(s.request); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(m)
}

func (s *guardedStream) check(req any) error {
	_, err := s.guard.check(s.Context(), s.method, req)
	if status.Code(err) == codes.Unauthenticated {
		// With this code, a client comes back with the token that it has by now.
		return status.Error(codes.Unavailable, "the credentials that opened this stream have expired; open another")
	}
	return err
}

// Forward gives the credentials of an HTTP request as gRPC metadata.
func (g *Guard) Forward(_ context.Context, r *http.Request) metadata.MD {
	md := metadata.MD{}
	// The gateway passes Authorization on by itself.
	if g.proxySecret != nil {
		for _, name := range []string{proxySecretHeader, g.opts.Proxy.UserHeader, g.opts.Proxy.GroupsHeader} {
			for _, value := range r.Header.Values(name) {
				md.Append(name+binarySuffix, value)
			}
		}
	}
	return md
}

// Authenticate refuses a stranger's HTTP request before its body is read.
func (g *Guard) Authenticate(r *http.Request) error {
	_, err := g.authenticate(r.Context(), r.Header.Values)
	return err
}

// Read is the check for an HTTP page that is no RPC.
func (g *Guard) Read(r *http.Request) error { return g.checkHTTP(r, read) }

// Write is the check for an HTTP request that is no RPC, and may hold any node's samples.
func (g *Guard) Write(r *http.Request) error { return g.checkHTTP(r, write) }

func (g *Guard) checkHTTP(r *http.Request, needed right) error {
	c, err := g.authenticate(r.Context(), r.Header.Values)
	if err != nil {
		return err
	}
	return g.authorise(r.Context(), c, rule{right: needed}, nil)
}
