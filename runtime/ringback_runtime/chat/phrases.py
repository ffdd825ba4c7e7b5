"""Reads the usual short ways to give a command or to be polite, without a model.

A phrase is the whole message: polite words, a verb, and something that can only be a task or its
changes. One word outside the grammar makes it work, so "stop it" is a command and "stop it logging"
is not. Missing a phrase costs an agent's turn, whereas a false match would lose the owner's words.

The patterns match text in a standard form: lower-case words with one space between them, in which
`N` stands for a number, `P` for a project's name and `A` for an agent's.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

_LONGEST = 120
_EMOTICON = r"(?<!\S)(?:[:;]-?[)dp]+|<3|\^_?\^)(?!\S)|:-?\)+$"
# Code, paths, quotations and struck-out words are never a phrase.
_NOT_PROSE = r"[^\w\s.,!?;:#*'\-\u2013\u2014]|\w[._*]+[^\W_]|(?<!\w)(?:'|--?|\.)[a-z]"
_FRIENDLY = "👍👌🙏🙌👏🎉🥳🤝💪🔥💯✅✔☑⭐🌟✨🚀❤♥💙💚💛💜🧡🫶😀😃😄😁😊☺🙂😍🥰🤩😎😉😂🤣🤗👋🫡"
_SPELLINGS = {
    written: standard
    for standard, others in {
        "please": "pls plz plse pleas",
        "thanks": "thx thnx thanx thks tnx ty tysm tyvm thankyou cheers ta",
        "ok": "okay okey k kk alright",
        "you": "u ya",
        "your": "ur",
        "are": "r",
        "never mind": "nevermind nvm",
        "what is": "whats wats",
        "what are": "whatre",
        "how is": "hows",
        "where is": "wheres",
        "that is": "thats",
        "let me": "lemme",
        "give me": "gimme",
        "want to": "wanna",
        "roll back": "rollback",
        "looks good": "lgtm",
        "pull request": "pr",
        "stop": "stpo sotp",
        "cancel": "cancle cancell",
        "status": "staus stauts statsu",
        "diff": "diffs",
        "task": "job",
        "tasks": "jobs",
        "projects": "repos repositories",
        "project": "repo",
    }.items()
    for written in others.split()
}
_NUMERALS = (  # noqa: SIM905
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
    " sixteen seventeen eighteen nineteen twenty"
).split()

# What may be said around a command.
_VERY = "(?:(?:very|really|so|super|much|pretty) )?"
_GOOD = (
    "(?:good|great|nice|perfect|awesome|excellent|brilliant|lovely|cool|sweet|neat|fantastic"
    "|amazing|wonderful|beautiful|superb|fine|splendid)"
)
_THANKS = (
    "(?:(?:many )?thanks|thank you|(?:much |really |i )?appreciated?(?: it| that| the help)?)"
    "(?: (?:so|very) much| a (?:lot|ton|bunch|million)| again| kindly| anyway)?"
    "(?: for (?:that|this|everything|(?:the|your|all the|all your) (?:quick )?"
    "(?:help|fix|work|update|explanation|answer|info|summary)|helping|letting me know"
    "|(?:doing|fixing|sorting|checking|explaining|looking(?: into| at)?)(?: that| it| this)?))?"
)
_PRAISE = (
    f"(?:{_VERY}{_GOOD} (?:work|task|one|stuff)|(?:well|nicely) done|(?:i )?love it|keep it up"
    "|keep up the good work|you (?:rock|are the best|nailed it)|youre (?:the best|a star|a legend"
    f"|a lifesaver|{_GOOD})|legend|nailed it|(?:that |it )?(?:works|worked)(?: now| {_GOOD}"
    "| perfectly| like a charm)?|(?:that|you) (?:did|fixed|solved) (?:it|the trick)"
    f"|(?:(?:that|this) (?:is|was) )?{_VERY}helpful|that helps"
    "|(?:that is )?(?:exactly|just) what i (?:wanted|needed))"
)
_APPROVAL = (
    f"(?:(?:(?:(?:that|this|it|all) )?(?:looks?|sounds) |(?:that|this) is |its |all )?{_VERY}"
    f"{_GOOD}(?: to me)?|i like (?:it|that)|(?:im )?happy with (?:it|that))"
)
_COMPLAINT = (
    "(?:(?:(?:that|this|it) (?:is|was) |its )?(?:all )?(?:wrong|no good|worse|a mistake"
    "|not (?:right|good|what i (?:wanted|meant|asked for)))|wrong (?:project|task|one|chat)"
    "|(?:that|it|you) broke (?:it|everything|things)|i (?:dont like (?:it|that)|changed my mind)"
    "|changed my mind|my (?:bad|mistake)|never mind|forget it|on second thoughts?"
    "|(?:its|(?:that|this|it) is) taking (?:too long|forever)|(?:ill|i will) do it myself)"
)
_NAME = "(?:ringback|claude|codex|mate|man|buddy|dude|friend|bro)"
_OPENER = f"(?:please|ok|hey|hi|hello|so|and|right|um|uh|hmm?|oh|ah|yo|sorry|thanks|quick|{_NAME})"
_ASKING = (
    "(?:(?:can|could|would|will) you|(?:can|could|may) (?:i|we)|lets|let me|just|now|kindly"
    "|(?:i want|i need|id like|i would like)(?: you)?(?: to)?|you can|go ahead and|actually)"
)
# "No undo" may mean its opposite.
_REACTION = (
    r"(?:no(?= stop| cancel| \w+ \w)|nope|nah|wait|hold on|hang on|oops|whoops|whoa|ugh|argh|well"
    f"|yes|yeah|yep|(?:that is )?enough(?= stop| cancel)|{_APPROVAL}|{_PRAISE}|{_COMPLAINT})"
)
_CLOSER = (
    "(?:please|thanks|thank you|now|right now|right away|immediately|asap|for me|for now|then|ok"
    f"|already|sorry|{_NAME})"
)

# What a command may be about.
_LATEST = "(?:current|running|last|latest|previous|recent|most recent|active)"
_NUMBERED = "(?:(?:the )?task (?:number |no )?|number )?N"
_OF_PROJECT = "(?:in|on|for|of|from) (?:the )?(?:project )?P(?: project)?"
_A_TASK = (
    f"(?:{_NUMBERED}|(?:(?:the|this|that|my|your) )?(?:{_LATEST} )?(?:P )?task(?: {_OF_PROJECT})?"
    f"|(?:the|this|that) (?:{_LATEST} )?run|(?:this|that|the {_LATEST}|the P) one)"
)
_IT = f"(?:it|that|this|{_A_TASK})"
_WHOSE = f"(?:(?:of|for|from|in|on) {_IT}|{_OF_PROJECT})"
_YOU_DID = f"(?:you|it|the agent|{_A_TASK}) (?:just |have |has )?(?:did|done|changed|made)"
_CHANGES = (
    f"(?:(?:all (?:of )?)?(?:(?:the|those|these|that|this|your|its|{_A_TASK}) )?(?:{_LATEST} )?"
    f"(?:P )?(?:changes?|edits?)(?: {_YOU_DID}| {_WHOSE})?|(?:what|whatever|everything) {_YOU_DID})"
)
_THE_WORK = (
    f"(?:{_IT}|{_CHANGES}|them|those|these|(?:it|that|them) all|all (?:of )?(?:it|that|this|them)"
    "|everything|the (?:whole|last) thing(?: (?:you|it) did)?)"
)
_SHOW = (
    "(?:(?:show|give|send|get|tell)(?: me| us)?|see|view|display|list(?: out)?|check|have|know"
    "|(?:have a |take a )?look at|remind me(?: of)?)"
)
_STOP = "(?:stop|cancel|abort|halt|kill|terminate|interrupt)"
_EVERY_TASK = (
    "(?:everything|(?:it |them )?all|all of (?:it|them)|every task"
    "|(?:all (?:of )?|both )(?:the |my )?(?:running |current |active )?(?:tasks|agents))"
)
_BUSY = (
    "(?:(?:still|currently) )?"
    "(?:running|going(?: on)?|in progress|active|queued(?: up)?|in the queue|pending|in flight)"
)
_STATE = (
    "(?:(?:still )?(?:running|going|working on (?:it|that)|busy|at it)|still working"
    "|done|finished|complete|stuck)"
)
_SO_FAR = "(?: (?:so far|yet|again|first|at the moment|currently|today))?"
_MINE = "(?:all (?:of )?)?(?:(?:the|my|your|our) )?"
_OWNED = "(?:(?:do )?(?:i|we|you) have(?: got)?|have (?:i|we|you) got|are there|there are|exist)"

_OPINION = "(?:a |an )?(?:(?:second|another|fresh) (?:opinion|review|pair of eyes)|code review)"
# "Review your changes" is for the agent that made them.
_REVIEWED = f"(?!your |what you )(?:{_IT}|{_CHANGES})"
_BY_AGENT = "(?: (?:with|by|from|using) A)?"

_ORDERS = {
    "stop all": f"{_STOP} {_EVERY_TASK}(?: (?:that is )?running)?",
    "stop": (
        f"{_STOP}(?: {_IT}| the agent)?(?: (?:right )?there)?|end {_A_TASK}"
        f"|{_A_TASK} (?:please )?{_STOP}(?: it| that)?|stop (?:running|work)"
        f"|{_STOP} (?:my (?:last )?|that |the last )(?:request|message)"
        f"|(?:stop|quit) working(?: on {_IT}| {_OF_PROJECT})?|stop doing (?:that|this)"
        f"|{_STOP} (?:what|whatever) (?:youre|you are|its|it is) doing|{_STOP} what is running"
        f"|{_STOP} (?:the work )?{_OF_PROJECT}|call (?:it|that) off|abort mission|make it stop"
    ),
    "undo": (
        f"(?:undo|revert|roll back)(?: {_THE_WORK})?|(?:roll|revert) {_THE_WORK} back"
        f"|{_A_TASK} (?:undo|revert)(?: it| that)?"
        f"|(?:discard|reverse|reject|throw away|back out) (?:{_CHANGES}|{_NUMBERED})"
        f"|(?:drop|get rid of) {_CHANGES}"
        f"|throw {_CHANGES} away|put (?:it|that|everything|things) back"
        "(?: (?:the way|how|as) (?:it was|they were))?|take (?:it|that) back|discard (?:it|that)"
    ),
    "keep": (
        f"keep(?: {_THE_WORK})?|(?:accept|apply) (?:{_CHANGES}|{_A_TASK})"
        f"|{_A_TASK} keep(?: it| that)?"
        f"|(?:ill|we will|well|i will) (?:keep|take) (?:it|that|them)"
    ),
    "review": (
        "(?:(?:have|get|ask|let|can|could) (?:A|another agent|a second agent|someone else)(?: to)? "
        f"|A (?:please )?)?review(?: {_REVIEWED})?{_BY_AGENT}|(?:have|get) {_REVIEWED} reviewed"
        f"{_BY_AGENT}|(?:(?:get|give)(?: me)? |have |ask (?:A )?for )?{_OPINION}{_BY_AGENT}"
        f"(?: (?:on|of|for) {_REVIEWED})?{_BY_AGENT}"
    ),
    "findings": (
        "(?:send|pass) (?:back |on )?(?:the |those |these |its )?findings(?: back| on)?"
        f"(?: to {_A_TASK})?"
    ),
}
_GUESSES = {
    "stop": (
        f"{_STOP} (?:the )?P|pause(?: {_IT})?|quit|(?:that is )?enough|hold (?:on|it|up)|wait"
        "|shut it down|end it|(?:dont|do not) (?:continue|go on)|wait no"
    ),
    "stop undo": (
        "never mind|forget (?:about )?(?:it|that)|(?:scrap|scratch|ditch) (?:it|that)"
        "|(?:ignore|disregard) my last (?:message|request)"
    ),
    "undo": (
        "(?:undo|revert|roll back) P|throw (?:it|that) (?:away|out)|discard(?: them| those| these)?"
        f"|(?:scrap|i dont want) {_CHANGES}|change (?:it|that) back"
        "|(?:revert|go back) to (?:how|the way) it was"
    ),
    "keep": (
        f"(?:(?:keep and )?commit|save)(?: {_THE_WORK})?|(?:accept|apply)(?: it| that| them)?"
        f"|keep P|approve {_CHANGES}|keep (?:this version|the work)"
    ),
    "merge keep pr": "(?:ship|merge|land) (?:it|that|this)",
    "merge": f"(?:merge|land) (?:the |that |this |its )?pull request(?: {_WHOSE})?",
    "pr": f"(?:open|make|create|raise|put up|send) (?:a |the )?pull request(?: {_WHOSE})?",
}
_QUESTIONS = {
    "diff": (
        f"(?:(?:{_SHOW}|what is|where is) )?(?:(?:the|a|your|its|that|{_A_TASK}) )?"
        f"(?:(?:full|whole|{_LATEST}) )?(?:P )?diff(?: {_WHOSE}| {_IT}| P)?"
        f"|(?:(?:show|send|give)(?: me)?|see|view|list|look at|what are) (?:{_CHANGES}|the patch)"
        f"|(?:{_SHOW} )?(?:what|(?:what|which) files) (?:(?:has |have |was |were |is |got )?"
        f"(?:changed|modified)(?: {_WHOSE})?|(?:did |have |has )?(?:you|it|{_A_TASK}) (?:just )?"
        "(?:changed?|touch(?:ed)?|modif(?:y|ied)|edit(?:ed)?))"
        "|what changes (?:did (?:you|it) make|have you made|were made)|changes"
        "|what does the diff look like"
    ),
    "tasks": (
        f"(?:(?:{_SHOW}|what are) )?{_MINE}(?:(?:{_LATEST}|open) )?tasks(?: list| status)?"
        f"|(?:{_SHOW} )?(?:the |my )?task list|(?:{_SHOW} )?(?:a |the )?list of {_MINE}tasks"
        f"|(?:{_SHOW} )?(?:what is|(?:is (?:there )?)?(?:anything|something)(?: else)?"
        f"|(?:are (?:there )?)?any (?:tasks|agents)|(?:what|which|how many) tasks (?:are|{_OWNED})"
        f"|do (?:i|we) have (?:anything|any tasks)|what else is|what {_OWNED}) {_BUSY}"
        "|(?:what|which) tasks are open"
        f"|(?:what|which|how many) tasks {_OWNED}|(?:are there |do (?:i|we) have )?any "
        "(?:(?:running|active|open) )?tasks|what (?:are you|is being) work(?:ing|ed) on"
        f"|are you (?:working on|doing|running) anything|is everything (?:done|finished)"
        f"|(?:what is the )?status (?:of|on) (?:everything|{_MINE}tasks)"
        f"|how are {_MINE}tasks(?: going| doing)?"
    ),
    "status": (
        f"(?:(?:{_SHOW}|what is|any) )?(?:(?:the|a|an|your|its|{_A_TASK}|P) )?"
        "(?:(?:current|quick|latest) )?(?:status(?: update| report| check)?|progress(?: report)?"
        f"|progress update)(?: {_WHOSE}| {_NUMBERED})?|status P"
        f"|(?:any (?:updates?|news|luck)|(?:give me|get|have) an update)(?: {_WHOSE})?|update me"
        f"|how is (?:{_IT}|P|everything) (?:going|doing|coming(?: along)?|getting on|looking)"
        f"|how is {_A_TASK}|how are (?:things(?: going)?|(?:we|you) (?:doing|getting on))"
        f"|how goes it|how far(?: along)? (?:are you|are we|is {_IT})|how did {_IT} go"
        f"|(?:(?:is {_IT}|are you|are we|you) )(?:nearly |almost )?{_STATE}|(?:done|finished) yet"
        "|how is (?:the )?progress|how much longer|what is taking so long"
        f"|still (?:running|going|working(?: on it)?)|(?:did|has|have) (?:{_IT}|you) finish(?:ed)?"
        f"|where (?:are (?:we|you)(?: at)?|do (?:we|things) stand|is {_A_TASK}(?: at)?)"
        f"|what is (?:happening|the latest)(?: (?:with|on) {_A_TASK})?"
        f"|what is going on with {_A_TASK}|what (?:are you|is it|is {_A_TASK}) (?:doing|up to)"
        f"|what is (?:it|{_A_TASK}) working on|(?:P )?project status"
        f"|check on {_IT}|is (?:it green yet|{_A_TASK} green(?: yet)?)"
        "|is (?:the|its) (?:pr|pull request) (?:green|merged)(?: yet)?"
    ),
    "projects": (
        f"(?:(?:{_SHOW}|what are) )?(?:(?:a |the )?list of )?{_MINE}(?:available )?projects"
        f"(?: list| available)?|(?:{_SHOW} )?(?:the |my )?project list"
        f"|(?:{_SHOW} )?(?:what|which) projects(?: {_OWNED}(?: set up| access to)?"
        "| are (?:available|set up|configured|registered)| do you (?:know(?: about| of)?|see)"
        "| can (?:i|you|we) (?:use|see|access|work (?:on|in|with)))?"
    ),
    "project": (
        "(?:what|which) project (?:am i|are we) (?:in|on)|(?:what is the )?current project"
        "|(?:(?:switch|change|go|move)(?: over| back)?(?: the)?(?: projects?)? to|work (?:on|in))"
        " (?:the )?(?:project )?P(?: project)?|(?:use )?project P|use the P project"
    ),
    "new": "(?:start )?(?:a )?new task",
    "schedules": (
        f"(?:(?:{_SHOW}|what are) )?{_MINE}(?:schedules|scheduled tasks)|what is scheduled"
        f"|(?:what|which) schedules {_OWNED}|(?:is )?anything scheduled"
    ),
    "unschedule": f"(?:{_STOP}|remove|delete) schedule (?:number )?N",
    "help": "what can you do|what (?:are the commands|commands are there)|(?:show|list) commands",
}
# These are questions only with a question mark. Otherwise they may be news for the agent.
_ASKED = {"status": "(?:all )?done|finished|eta|updates?|(?:are )?you (?:still )?there"}

_GREETING = (
    "(?:(?:hi|hello|hey)(?: there)?|good (?:morning|afternoon|evening)"
    "|bye|goodbye|good ?night|see you(?: later| tomorrow)?"
    "|talk (?:soon|later)|have a good (?:one|day|night|weekend)|that is all(?: for (?:now|today))?)"
)
_PLEASANTRY = f"(?:{_THANKS}|{_PRAISE}|{_GREETING}|{_NAME}|wow|oh|ah|yay|haha|lol)"
_ASSENT = (
    f"(?:{_APPROVAL}|ok|got it|gotcha|understood|noted|makes sense|i see|fair enough|will do"
    "|good to know|no (?:thanks|thank you|worries|problem)|np|roger(?: that)?)"
)


@dataclass(frozen=True)
class Phrase:
    """What a short message asks for."""

    commands: tuple[str, ...]
    """The name of the command that it means. A guess may have several."""
    is_sure: bool
    numbers: tuple[int, ...] = ()
    project: str | None = None
    agent: str | None = None
    says_task: bool = False
    """Whether it has the word "task". Without that, a number may be an order's or a process's."""
    says_last: bool = False
    """Whether it asks for the last task, which need not be the chat's current one."""
    is_for_all: bool = False


Names = Callable[[], Iterable[str]]


def read_phrase(text: str, projects: Names = tuple, agents: Names = tuple) -> Phrase | None:
    """Returns the command that a whole message is a usual way to give, or None if it is not one.

    `projects` and `agents` give their names, and are called only for a short message.
    """
    if len(text) > _LONGEST:
        return None
    folded = _folded(text)
    if re.search(r"review\s+#", folded):  # That is likelier to be a pull request.
        return None
    if re.search("review|opinion|eyes", folded):
        plain = re.sub(r"\b(?:the )?built[ -]in(?: agent)?\b", "builtin", folded)
        for name, marked in _marked(plain.replace("claude code", "claude"), agents(), "A"):
            if phrase := _with_project(marked, projects):
                return replace(phrase, agent=name)
    return _with_project(folded, projects)


def _with_project(folded: str, projects: Names) -> Phrase | None:
    """Matches folded text as it is, and then with each project's name in it as `P`."""
    if phrase := _match(folded, None):
        return phrase
    found = (_match(marked, name) for name, marked in _marked(folded, projects(), "P"))
    return next(filter(None, found), None)


def _marked(folded: str, names: Iterable[str], mark: str) -> Iterator[tuple[str, str]]:
    """Yields each name that the text has just once, and the text with `mark` in its place."""
    for name in sorted(names, key=len, reverse=True):
        spelling = r"[\s._-]?".join(map(re.escape, re.split(r"[\s._-]+", _folded(name))))
        marked, count = re.subn(rf"(?<![\w-]){spelling}(?:'s)?(?![\w-])", mark, folded)
        if count == 1:
            yield name, marked


def read_courtesy(text: str) -> Literal["thanks", "assent"] | None:
    """Says whether a whole message is only politeness, and of which kind.

    Assent, such as "ok" or a thumbs-up, could also be the answer to a question. Thanks cannot.
    """
    if len(text) > _LONGEST or "?" in text:
        return None
    pictures = {each for each in text if unicodedata.category(each) == "So"}
    words = _standard(_folded(text))
    if words is None or not pictures <= set(_FRIENDLY):
        return None
    if not words:
        return "assent" if pictures or re.search(_EMOTICON, text) else None
    if re.fullmatch(f"(?:{_PLEASANTRY} ){{1,5}}", f"{words} "):
        return None if re.fullmatch(_NAME, words) else "thanks"
    is_assent = re.fullmatch(f"(?:(?:{_PLEASANTRY}|{_ASSENT}) ){{1,5}}", f"{words} ")
    return "assent" if is_assent else None


def _match(folded: str, project: str | None) -> Phrase | None:
    """Matches folded text against the grammar. `project` is the name that `P` stands for."""
    words = _standard(folded) or ""
    numbers = re.findall("[0-9]+", words)
    words = re.sub(r"\b[0-9]{1,9}\b", "N", words)
    words = re.sub(r"\b(task)s? N(?: (?:and )?(?:task )?N)+", r"\1 N", words)
    if not words or words.count("N") > 1:
        return None
    for names, is_sure, pattern in _grammar(is_asked="?" in folded):
        if pattern.fullmatch(words):
            return Phrase(
                commands=tuple(name for name in names.split() if name != "all"),
                is_sure=is_sure and not (names in _ORDERS and _is_doubtful(folded, words)),
                numbers=tuple(dict.fromkeys(map(int, numbers))),
                project=project,
                says_task="task" in words.split(),
                says_last=bool(re.search("(last|latest|recent|previous) (task|one)", words)),
                is_for_all=names.endswith(" all"),
            )
    return None


def _is_doubtful(folded: str, words: str) -> bool:
    """Returns whether an order may be only wondering aloud, or be about a pull request's number."""
    if re.search(r"revert\s+#", folded):
        return True
    return "?" in folded and not re.search(
        r"\b(?:please|opinion|(?:can|could|would|will) \w+)\b", words
    )


@cache
def _grammar(*, is_asked: bool) -> list[tuple[str, bool, re.Pattern[str]]]:
    """Compiles the patterns, each with its commands and whether a match is sure, surest first."""
    order = (
        f"(?:(?:{_OPENER}|{_ASKING}|{_REACTION}) ){{0,5}}(?:{{core}})"
        f"(?: (?:{_CLOSER}|{_COMPLAINT}|{_APPROVAL})){{0,3}}"
    )
    question = (
        f"(?:(?:{_OPENER}|{_ASKING}|cool|wait) ){{0,5}}(?:{{core}}){_SO_FAR}(?: {_CLOSER}){{0,3}}"
    )
    kinds = ((_ORDERS, order, True), (_QUESTIONS, question, True), (_GUESSES, order, False))
    asked = [(_ASKED, question, True)] if is_asked else []
    return [
        (names, is_sure, re.compile(frame.replace("{core}", core)))
        for cores, frame, is_sure in (*kinds, *asked)
        for names, core in cores.items()
    ]


def _folded(text: str) -> str:
    """Returns text in lower case, without emoji, emoticons or invisible characters."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    plain = re.sub("[\ufe0f\U0001f3fb-\U0001f3ff]", "", re.sub(_EMOTICON, " ", plain))
    kinds = ((each, unicodedata.category(each)) for each in plain)
    return "".join(" " if kind == "So" else each for each, kind in kinds if kind != "Cf")


def _standard(folded: str) -> str | None:
    """Returns folded text in the standard form, with its digits, or None if it is not prose."""
    folded = re.sub(r"\.{2,}", " ", folded)
    if re.search(_NOT_PROSE, folded):
        return None
    folded = re.sub(r"(?<=[0-9])'s\b|'", "", re.sub(r"\btask(?=[0-9])", "task ", folded))
    unstretched = re.sub(r"([a-z])\1{2,}", r"\1", folded)
    words = " ".join(_SPELLINGS.get(each, each) for each in re.findall(r"[^\W_]+", unstretched))
    words = re.sub(r"\b([a-zP]+)(?: \1\b)+", r"\1", words)
    numeral = rf"\b(task|number) ({'|'.join(_NUMERALS)})\b"
    return re.sub(numeral, lambda found: f"task {_NUMERALS.index(found[2]) + 1}", words)
