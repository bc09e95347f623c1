# Passes its mail on to the person, in numbered reports. Its continuation is the last number.
set -e
number=$((${ROUSE_CONTINUATION:-0} + 1))
# The mail is on standard input as JSON. A shell finds it easier to ask for the texts.
news=$(rouse queue list . --state in_turn --jq .text --raw)
rouse send cli "Report $number: $news" >/dev/null
echo "{\"type\":\"continuation\",\"continuation\":\"$number\"}"
