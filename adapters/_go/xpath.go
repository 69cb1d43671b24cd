package worker

import (
	"fmt"
	"strings"
)

// TextXPath finds the innermost elements that show exactly text.
func TextXPath(text string) string {
	// An XPath string has no escapes, so a quote goes in as a string of its own.
	literal := `"` + strings.ReplaceAll(text, `"`, `", '"', "`) + `"`
	return fmt.Sprintf(`//body//*[%[1]s and not(*[%[1]s])]`, `normalize-space(.)=concat(`+literal+`, "")`)
}
