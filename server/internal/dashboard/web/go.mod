// This file keeps the folder, and so node_modules, out of the Go module above it.
module headroom.dev/headroom/server/internal/dashboard/web

go 1.26.0
