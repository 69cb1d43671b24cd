module headless-bench/rod

go 1.27

require (
	github.com/go-rod/rod v0.116.2
	headless-bench/worker v0.0.0
)

require (
	github.com/ysmood/fetchup v0.2.3 // indirect
	github.com/ysmood/goob v0.4.0 // indirect
	github.com/ysmood/got v0.40.0 // indirect
	github.com/ysmood/gson v0.7.3 // indirect
	github.com/ysmood/leakless v0.9.0 // indirect
)

replace headless-bench/worker => ../_go
