package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// readJSONGold reads a gold that is a JSON object or array, as in a task of extraction. For any other value,
// done is false. One that has the shape of a list of answers is read as that, unless --map says that it is JSON.
func (l *layout) readJSONGold(d *draft, row Columns, value any) (done bool, err error) {
	named := l.goldRole == wholeJSON
	if _, kind := listedAnswers(value); !named && (kind != notAList || l.options.columns != nil) {
		return false, nil
	}
	if named {
		value = valueAt(row, l.gold) // as it is written, even if it spells out a list
	}
	text, isScalar := scalarText(value)
	if !isScalar {
		text = jsonText(value)
	}
	opensValue := strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
	if !opensValue || !json.Valid([]byte(text)) {
		if named {
			return true, errors.New("the answer is no JSON object or array; mend it or remove the row")
		}
		return false, nil
	}
	if !isScalar && !named {
		d.remark(fmt.Sprintf("the answer was read whole, as JSON; "+
			"if only one of its values is the answer, use --map answer=%s.FIELD", l.gold))
	}
	d.Gold = text
	return true, nil
}
