package plancmd

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// specField matches how the server names a field in a message, as in "spec.slots[0].start: ".
var specField = regexp.MustCompile(`\bspec\.(\w+)(?:\[(\d+)\])?(?:\.([\w.]+))?: `)

// flagOfField has the flag that sets a field of a spec, or all that lie below it.
var flagOfField = map[string]string{
	"nodeSelector": "selector", "max.cpu": "max-cpu", "max.memory": "max-memory", "slots": "slot", "blackouts": "blackout",
	"timeZone": "time-zone", "leadTime": "lead-time", "gracePeriod": "grace-period", "risk": "risk", "watermarks": "watermark",
	"pressure": "pressure", "ioLimit.bytesPerSecond": "io-bytes", "ioLimit.operationsPerSecond": "io-operations",
	"pageCacheReserve": "page-cache-reserve",
}

// withFlagNames rewrites one of the server's messages for someone who describes plans by flags.
func withFlagNames(message string) string {
	return specField.ReplaceAllStringFunc(message, func(match string) string {
		groups := specField.FindStringSubmatch(match)
		field, index, part := groups[1], groups[2], groups[3]
		if flag := flagOfField[field+"."+part]; flag != "" {
			return "--" + flag + ": "
		}
		flag := flagOfField[field]
		if flag == "" {
			return match
		}
		if i, err := strconv.Atoi(index); err == nil {
			return fmt.Sprintf("--%s number %d: ", flag, i+1)
		}
		return strings.TrimSpace("--"+flag+" "+part) + ": "
	})
}

// explainFlags names flags in a refusal. A manifest's refusal needs none of that, as the file has the server's names.
func explainFlags(err error) error {
	if status.Code(err) != codes.InvalidArgument {
		return err
	}
	return errors.New(withFlagNames(status.Convert(err).Message()))
}

// explainStaleFile says what to do about a manifest that was written before the plan's last change.
func explainStaleFile(name string, err error) error {
	if status.Code(err) != codes.Aborted {
		return err
	}
	return fmt.Errorf("the share plan %q has changed since this manifest was written, so nothing was saved\n"+
		`Start again from "headroom plan get %[1]s -o yaml", or give --force to overwrite that change`, name)
}

// explainStaleDelete is explainStaleFile for a deletion.
func explainStaleDelete(name string, err error) error {
	if status.Code(err) != codes.Aborted {
		return err
	}
	return fmt.Errorf("the share plan %q has changed since this manifest was written, so it was kept\n"+
		`See it with "headroom plan get %[1]s", or remove it as it is with "headroom plan delete %[1]s"`, name)
}
