"""Holds the fixed sentences that Ringback says on a call."""

HELLO = "Ringback here."
PRESS_ANY_KEY = "This is Ringback. Press any key to continue."
RECONNECTED = "Sorry, we were cut off for a moment."
INVITATION = "What would you like done?"
ANYTHING_ELSE = "Anything else?"
STILL_THERE = "Are you still there?"
HOLD_ON = "One moment."
GOODBYE = "Goodbye."
TIME_NEARLY_UP = "This call has to end in half a minute."
TIME_UP = "That's all the time this call has. Goodbye."

KEY_PIN = "Key your PIN, then pound."
STAR_FOR_MENU = "Or press star for the menu."
NEEDS_PIN = "That needs your PIN. Key it now, then pound."
KEYS_UNTIL_PIN = "I take only keys until you have keyed your PIN."
PIN_ACCEPTED = "PIN accepted."
PIN_ALREADY_GIVEN = "You've already given the PIN."
PIN_LENGTH = "A PIN is six to eight digits. Give it all at once."
NAME_A_TASK = "For a task, say the word task and then its number."
PIN_WRONG = "That PIN is wrong. Try again."
PIN_WRONG_THRICE = "That was three wrong PINs. Goodbye."
PIN_CHANGED = "The PIN has changed, so this call has to end. Goodbye."
PIN_LOCKED = "PIN entry is locked for now. Try again later."
PIN_LOCK_ALERT = (
    "Security alert. Someone gave too many wrong PINs, so PIN entry was locked for a while."
)
NO_PIN = "No PIN is set, so I can't help with your work. Run Ringback setup on your computer."
NO_PIN_TO_PRACTISE = "No PIN is set. To choose one, run: ringback setup --only pin"

OFFER_ENROLMENT = (
    "No PIN is set. To choose one, press 1 and I'll ring you back."
    " Or run Ringback setup on your computer."
)
WILL_RING = "I'll ring you back in a moment. Goodbye."
CANNOT_RING = "I can't ring you for that just now. Run Ringback setup on your computer. Goodbye."
ENROLMENT_ASKED = "A caller from your number asked for a call on which to choose a PIN."
ENROL = "No PIN is set. To choose one, key six to eight digits, then pound."
ENROL_AGAIN = "Key it once more, then pound."
ENROL_MISMATCH = "Those didn't match. Key a new PIN, then pound."
ENROL_LENGTH = "A PIN is six to eight digits. Key a new PIN, then pound."
ENROL_BY_KEYPAD = "A new PIN has to be keyed, not spoken."
ENROL_CLOSED = "I can't set a PIN on this call."
ENROLLED = "Your PIN is set."
ENROL_ALERT = (
    "Security alert. Ringback's first PIN has just been chosen, on a call that I placed to you."
    " If that wasn't you, replace it now, with Ringback setup on your computer."
)

MENU = (
    "Press 1 for status, 2 for results, 3 for approvals, 4 for changes, 6 to lock down,"
    " or 9 to hang up."
)
CONFIRM_LOCKDOWN = (
    "A lockdown stops every task and closes every channel, until you lift it on your computer."
    " Press 1 to lock down, or 0 to go back."
)
LOCKED_DOWN = "Ringback is locked down, until you lift that on your computer. Goodbye."
TASK_MENU = (
    "For task {}, press 1 for what changed, 2 to run the check, 3 to keep it, 4 to undo it,"
    " 5 to redo it, 6 for a pull request, 7 to resume it at the limit's reset, 8 for the task"
    " before, or 0 to go back."
)
MODEL_DOWN = "I can't reach my language model just now, but the keypad works."
NO_MODEL = "I can only take keys, because no language model is set up."
CANNOT_HEAR = "I can't hear speech on this call, but the keypad works."
LOST_THE_THREAD = "Sorry, I lost my thread. Please say that again."
CANNOT_HELP = "Sorry, I can't help with that."

PLEASE_CONFIRM = "Please confirm: {}"
GO_AHEAD_OR_DROP = "Press 1 to go ahead, or 2 to drop it."
DONE = "That's done."
TOOL_STARTED = "I'm running it."
DROPPED = "I've dropped that."
NOT_CONFIRMED = "I haven't done that. Only the 1 key, by itself, confirms."
KEY_TOO_SOON = "I haven't done that, as the key came before I had finished."
COULD_NOT = "I haven't done that, because {}."
NEVER_CONFIRMED = "I stopped at this, and did not do it, as it was not confirmed with a key: {}"

APPROVE_OR_REJECT = "Press 1 to approve, 2 to reject, 0 to leave it waiting, or pound to repeat."
OR_FOR_TASK = "Or press 3 to allow it for this task."
OR_JUST_ONCE = "Or press 3 to allow it only once."
CHOOSE_OPTION = "Press your answer's number, 0 to leave it waiting, or pound to repeat."
FOR_OWN_WORDS = "For an answer of your own, press 8."
FOR_NONE = "For none of these, press 9."
CHOOSE_SEVERAL = "Press each answer's number, one at a time, and then 9."
LEAVE_OR_REPEAT = "Or press 0 to leave it waiting, or pound to repeat."
SO_FAR = "So far you have {}."
MORE_OR_DONE = "Press another number, or 9 if that's all."
OR_SAY_WHY = "To reject it and say why, press 4."
TELL_ME_WHY = "If you tell me why, I'll pass that on."
SAY_IT_NOW = "Say it now, or press 0 to go back."
I_HEARD = "I heard: {}"
SEND_OR_SAY_AGAIN = "Press 1 to send that, 2 to start again, or 0 to go back."
NUMBER_HIDDEN = "I left that out, as a number in it may have been your PIN."
TOO_LONG_TO_ADD = "I left that out, as it would be too long."
REJECTED_WITH_REASON = "Rejected, with your reason."
PIN_TO_APPROVE = (
    "To approve this, first key your PIN, then pound."
    " Or press 2 to reject, 0 to leave it waiting, or pound to repeat."
)
NOT_IN_PRACTICE = "A practice call can't approve this one, but you can under Requests."
REJECT_ONLY = "Press 2 to reject it, or 0 to leave it waiting."
TOO_LONG_TO_READ = (
    "has a request that is too long to read out, so it can't be approved by phone."
    " You can answer it on your computer, starting with Ringback approvals list."
)
READ_IN_CHAT = (
    "has a risky request that is too long to read out. Someone has just said yes to it in your"
    " chat. Approve it only if that was you."
)
WAIT_FOR_CONFIRMATION = "Then wait for me to confirm."
ONE_KEY_ONLY = "Press one key by itself."
HEAR_IT_FIRST = "Please hear the whole request first."
APPROVED = "Approved."
REJECTED = "Rejected."
ANSWERED = "I've passed that on."
LEFT_WAITING = "It will keep waiting."
APPROVALS_DISABLED = "Approvals by phone are switched off, so it will keep waiting."
