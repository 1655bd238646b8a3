// The stand-in for gh hands its command line to the mock of GitHub whose address is its first argument, and prints the answer.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
)

func main() {
	status, err := run()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(status) //nolint:forbidigo // this is main
}

func run() (int, error) {
	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		return 1, err
	}
	call, err := json.Marshal(map[string]any{"args": os.Args[2:], "stdin": string(input), "token": os.Getenv("GH_TOKEN")})
	if err != nil {
		return 1, err
	}
	response, err := http.Post(os.Args[1], "application/json", bytes.NewReader(call))
	if err != nil {
		return 1, err
	}
	defer response.Body.Close()
	var result struct {
		Stdout, Stderr string
		Status         int
	}
	if err := json.NewDecoder(response.Body).Decode(&result); err != nil {
		return 1, err
	}
	fmt.Print(result.Stdout)
	fmt.Fprint(os.Stderr, result.Stderr)
	return result.Status, nil
}
