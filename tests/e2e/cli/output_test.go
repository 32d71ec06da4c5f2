package cli

// The JSON output, as a script that reads it would declare it.
type (
	checkReport struct {
		Summary  checkSummary
		Results  []checkResult
		Problems []problem
	}
	checkSummary struct{ Checked, Denied, Warned, NotEvaluated, Unrelated int }
	checkResult  struct {
		File, Kind, Namespace, Name, Operation string
		Line                                   int
		Allowed                                bool
		Findings                               []checkFinding
	}
	checkFinding struct {
		Rule, Level, Field, Message, Reason string
		Line                                int
	}
	problem struct {
		File, Message string
		Line          int
	}

	canIAnswer    struct{ Stage string }
	doctorFinding struct{ Check, Status, Message, Remedy string }
	interceptor   struct {
		Type, Name, Via, FailurePolicy string
		Actions, Only                  []string
	}
)
