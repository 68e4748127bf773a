package problem

// Tests are the Python code that judges the reply to a programming problem.
type Tests struct {
	// Code raises an exception if the solution is wrong.
	Code string `json:"code"`
	// Starter is code that the solution goes on from, and Function names the one in it that is to be written.
	Starter  string `json:"starter,omitempty"`
	Function string `json:"function,omitempty"`
}
