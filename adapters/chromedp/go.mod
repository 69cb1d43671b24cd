module headless-bench/chromedp

go 1.27

require (
	github.com/chromedp/cdproto v0.162.8
	github.com/chromedp/chromedp v0.25.0
	headless-bench/worker v0.0.0
)

require github.com/go-json-experiment/json v1.27.2 // indirect

replace headless-bench/worker => ../_go
