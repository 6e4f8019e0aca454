export PATH := $(CURDIR)/bin/tools/bin:$(PATH)
# All but the race detector's build as a release does, and so share what they compile.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath
# The linter's cache holds findings with the paths of the checkout that made them. Shared between
# checkouts, it reports another one's files, and its exclusions no longer match.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

VERSION ?= $(shell sed -n 's/^appVersion: //p' deploy/chart/Chart.yaml)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# The name and the architecture of what "make image" builds.
IMAGE ?= headroom
ARCH ?= $(shell go env GOARCH)
web := server/internal/dashboard/web

.PHONY: build demo test fuzz e2e bench lint lint-chart dashboard check-dashboard generate reference tools image dist FORCE

build:
	go build -o bin/ ./cmd/headroom ./cmd/headroom-agent

demo: build
	bin/headroom demo

# make lint has the checks of go vet, which would take minutes here to analyse every library.
test:
	CGO_ENABLED=1 go test -race -vet=off ./...

# FUZZTIME is a count such as 10000x, or a time such as 1m, for each function.
fuzz:
	.ci/fuzz

# Needs root and the programs that .ci/install-e2e installs. TRACES names a folder of trace folders.
# The testbed queues the tests that run side by side, so -parallel only has to let them all into the queue.
e2e: build tools
	$(if $(filter Install% Node% Resize%,$(or $(RUN),Install)),$(MAKE) image dist IMAGE=headroom PLATFORMS=linux/$(ARCH))
	HEADROOM_TRACES=$(abspath $(TRACES)) go test -C bench -vet=off -count=1 -v -timeout 35m -parallel 32 -run '^Test$(RUN)' ./e2e/...
	$(if $(filter Forecasts%,$(or $(RUN),Forecasts)),HEADROOM_TRACES=$(abspath $(TRACES)) go test -vet=off -tags traces -count=1 -v -run '^TestForecastsFollow' ./clients/cli/internal/backtest)

# Needs what make e2e does, and .ci/install-e2e --bench. VictoriaMetrics compresses with the C library, as in its releases.
bench: build tools
	HEADROOM_TRACES=$(abspath $(TRACES)) go test -C bench -run '^$$' -bench '^Benchmark$(RUN)' -benchtime 1x -timeout 2h -v -p 1 ./...
	HEADROOM_TRACES=$(abspath $(TRACES)) CGO_ENABLED=1 go test -C bench/encoders -run '^$$' -bench '^Benchmark$(RUN)' -benchtime 1x .

lint: tools lint-chart
	golangci-lint run
	cd bench && golangci-lint run
	cd bench/encoders && golangci-lint run
	cd deploy/image && golangci-lint run
	go test -C bench -vet=off ./headers
	git ls-files '*.go' | sed 's|^|$(CURDIR)/|' | xargs go run -C bench ./headers
	buf lint
	buf format --diff --exit-code
	shellcheck .ci/*
	lua-language-server --check=deploy/karmada --checklevel=Hint --logpath=bin/tools/lua --metapath=bin/tools/lua

# Helm checks the values against the schema as it lints.
lint-chart: tools
	for values in '' lending.enabled=true,placing.enabled=true,repacking.enabled=true,repacking.automatic=true,monitoring.enabled=true \
		fitting.enabled=true,pricing.prices.cpu=0.03,teams.enabled=false placing.enabled=true,placing.secondScheduler=false,tls.existingSecret=mine,server.readOnlyPlans=true,server.replicas=2,controller.replicas=2 \
		karmada.enabled=true,karmada.kubeconfigSecret=karmada,karmada.tlsSecret=estimator,karmada.replicas=2; do \
		helm lint --strict --quiet deploy/chart --set image.repository=headroom --set "$$values" || exit; \
	done

# The bundle is committed, so that go build needs no Node.js.
dashboard: tools
	cd $(web) && npm ci --no-audit --no-fund && npm run build

check-dashboard: dashboard
	cd $(web) && npm run lint && npm test
	@if git status --porcelain --untracked-files=all --ignored server/internal/dashboard/dist | grep .; then \
		echo 'The committed bundle is not current: commit what "make dashboard" builds.'; exit 1; \
	fi

generate: tools reference
	buf generate --template proto/buf.gen.yaml
	buf generate --template clients/karmada/internal/proto/buf.gen.yaml
	controller-gen object paths=./clients/internal/karmadaapi
	controller-gen object crd:allowDangerousTypes=true paths=./deploy/api/... output:crd:dir=deploy/chart/generated

# Without -update, the same tests check that docs/reference is current.
reference:
	go test -vet=off ./cmd/headroom -run '^TestReference' -update

tools:
	.ci/install-tools

# As in bin/linux/arm64/headroom. Go knows whether it is current.
release = GOOS=$(*D) GOARCH=$(*F) go build -ldflags '-s -w -X headroom.dev/headroom/internal/version.stamped=$(VERSION)' -o $@ ./cmd/$(@F)
bin/%/headroom: FORCE
	$(release)
bin/%/headroom-agent: FORCE
	$(release)

image: bin/linux/$(ARCH)/headroom bin/linux/$(ARCH)/headroom-agent
	go run -C deploy/image . -binaries $(CURDIR)/$(<D) -arch $(ARCH) -tag $(IMAGE):$(VERSION) -output $(CURDIR)/bin/headroom-image-$(ARCH).tar

dist: $(PLATFORMS:%=bin/%/headroom) $(patsubst %,bin/%/headroom-agent,$(filter linux/%,$(PLATFORMS)))
	rm -rf bin/dist
	set -e; for platform in $(PLATFORMS); do \
		name=headroom-$(VERSION)-$$(echo $$platform | tr / -); \
		mkdir -p bin/dist/$$name; \
		cp -R bin/$$platform/headroom* LICENSE deploy/chart deploy/karmada deploy/monitoring bin/dist/$$name; \
		ln -s headroom bin/dist/$$name/kubectl-headroom; \
		tar -C bin/dist --owner=0 --group=0 -czf bin/dist/$$name.tar.gz $$name; \
		rm -r bin/dist/$$name; \
	done
	cd bin/dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) *.tar.gz >SHA256SUMS
