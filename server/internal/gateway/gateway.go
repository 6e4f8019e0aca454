// Package gateway serves the gRPC API as JSON over HTTP.
package gateway

import (
	"context"
	_ "embed" // For the OpenAPI document.
	"errors"
	"net/http"
	"net/url"
	"unicode/utf8"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/api/httpbody"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/access"
	"headroom.dev/headroom/server/internal/entries"
)

//go:embed headroom.swagger.json
var openAPI []byte

// Options are what the routes need besides the connection.
type Options struct {
	Guard                *access.Guard
	Metrics, RemoteWrite http.Handler
	// Refused is told of each request that does not get as far as a call.
	Refused func(error)
}

// Register adds the routes under /v1/, the OpenAPI document, the metrics and remote write. Calls go through conn, and so through
// the same interceptors as gRPC calls.
func Register(ctx context.Context, mux *http.ServeMux, conn *grpc.ClientConn, opts Options) error {
	gateway := runtime.NewServeMux(
		// An unknown field is an error, since it is likely a misspelt one.
		runtime.WithMarshalerOption(runtime.MIMEWildcard, &runtime.HTTPBodyMarshaler{
			Marshaler: limitedJSON{&runtime.JSONPb{MarshalOptions: protojson.MarshalOptions{EmitDefaultValues: true}}},
		}),
		runtime.WithForwardResponseRewriter(asFile), runtime.WithForwardResponseOption(nameFile),
		// By default, Grpc-Metadata-X-Forwarded-User would get past a proxy, and arrive as X-Forwarded-User.
		runtime.WithIncomingHeaderMatcher(func(string) (string, bool) { return "", false }),
		runtime.WithMetadata(opts.Guard.Forward),
		// This lets a name hold a slash, as %2F.
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptReserved),
		runtime.WithErrorHandler(handleError),
		runtime.WithRoutingErrorHandler(handleRoutingError),
		runtime.WithDisablePathLengthFallback(),
	)
	err := errors.Join(
		headroomv1.RegisterIngestServiceHandler(ctx, gateway, conn),
		headroomv1.RegisterHistoryServiceHandler(ctx, gateway, conn),
		headroomv1.RegisterForecastServiceHandler(ctx, gateway, conn),
		headroomv1.RegisterExclusionServiceHandler(ctx, gateway, conn),
		headroomv1.RegisterDeletionServiceHandler(ctx, gateway, conn),
		headroomv1.RegisterPlanServiceHandler(ctx, gateway, conn),
		headroomv1.RegisterLendingServiceHandler(ctx, gateway, conn),
		headroomv1.RegisterPlacementServiceHandler(ctx, gateway, conn),
		headroomv1.RegisterScalingServiceHandler(ctx, gateway, conn),
		headroomv1.RegisterInventoryServiceHandler(ctx, gateway, conn),
		headroomv1.RegisterOverviewServiceHandler(ctx, gateway, conn),
		headroomv1.RegisterSavingsServiceHandler(ctx, gateway, conn),
		headroomv1.RegisterAssessmentServiceHandler(ctx, gateway, conn),
		headroomv1.RegisterRepackServiceHandler(ctx, gateway, conn),
		headroomv1.RegisterFleetServiceHandler(ctx, gateway, conn),
	)
	refuse := func(w http.ResponseWriter, r *http.Request, err error) {
		opts.Refused(err)
		_, marshaler := runtime.MarshalerForRequest(gateway, r)
		runtime.DefaultHTTPErrorHandler(r.Context(), gateway, marshaler, challenger{w}, r, err)
	}
	call := func(w http.ResponseWriter, r *http.Request) {
		if err := readBody(w, r); err != nil {
			refuse(w, r, err)
			return
		}
		gateway.ServeHTTP(w, r)
	}
	unless := func(refused func(*http.Request) error, next http.Handler) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			if err := refused(r); err != nil {
				refuse(w, r, err)
				return
			}
			next.ServeHTTP(w, r)
		}
	}
	mux.Handle("/v1/", unless(opts.Guard.Authenticate, unless(refusal, http.HandlerFunc(call))))
	mux.Handle("GET /metrics", unless(opts.Guard.Read, opts.Metrics))
	mux.Handle("POST /api/v1/write", unless(opts.Guard.Write, opts.RemoteWrite))
	mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(openAPI)
	})
	return err
}

func asFile(_ context.Context, m proto.Message) (any, error) {
	if file, ok := m.(*headroomv1.ExportSavingsResponse); ok {
		return &httpbody.HttpBody{Data: []byte(file.GetCsv())}, nil
	}
	return m, nil
}

func nameFile(_ context.Context, w http.ResponseWriter, m proto.Message) error {
	if _, ok := m.(*headroomv1.ExportSavingsResponse); ok {
		w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		w.Header().Set("Content-Disposition", `attachment; filename="savings.csv"`)
	}
	return nil
}

// A challenger names the scheme of authentication, where the gateway would put the error's text.
type challenger struct{ http.ResponseWriter }

func (c challenger) WriteHeader(code int) {
	if code == http.StatusUnauthorized {
		c.Header().Set("WWW-Authenticate", "Bearer")
	}
	c.ResponseWriter.WriteHeader(code)
}

// refusal says why a request cannot be read, if so.
func refusal(r *http.Request) error {
	if _, err := url.ParseQuery(r.URL.RawQuery); errors.As(err, new(url.EscapeError)) {
		return status.Error(codes.InvalidArgument, "a percent sign in a URL must be written %25, as in risk=1%25; risk=0.01 means the same")
	}
	if query, _ := url.QueryUnescape(r.URL.RawQuery); !utf8.ValidString(r.URL.Path) || !utf8.ValidString(query) {
		return status.Error(codes.InvalidArgument, "the URL is not UTF-8")
	}
	return nil
}

func handleError(ctx context.Context, mux *runtime.ServeMux, m runtime.Marshaler, w http.ResponseWriter, r *http.Request, err error) {
	tooMany := entries.AsRefusal(err)
	if tooMany != nil {
		err = tooLarge(tooMany)
	}
	runtime.DefaultHTTPErrorHandler(ctx, mux, m, challenger{w}, r, err)
}

func handleRoutingError(ctx context.Context, mux *runtime.ServeMux, m runtime.Marshaler, w http.ResponseWriter, r *http.Request, code int) {
	err := status.Errorf(codes.NotFound, "there is no route %s %.200s; /openapi.json lists them", r.Method, r.URL.EscapedPath())
	runtime.DefaultHTTPErrorHandler(ctx, mux, m, w, r, &runtime.HTTPStatusError{HTTPStatus: code, Err: err})
}
