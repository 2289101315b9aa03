package guards

var guards = []guard{
	{1, "an unknown method is refused", "e2e TestMethodOutsideMCPPassesOnlyIfThePolicyListsIt", []cut{
		{"gate", "«unknown && !a.route.passes(c.Server, method)»", "false"}}},
	{1, "no listed method stands for a call", "e2e TestMethodsGlobLetsNoToolCallRoundTheGate", []cut{
		{"gate", "«!slices.ContainsFunc(protected, lookalikeOf(method))»", "true"}}},
	{1, "a call needs an id", "internal/front TestBadMessagesFailAloneAndReachNothing", []cut{
		{"mcp/front", `«!strings.HasPrefix(m.Method, "notifications/")»`, "false"}}},
	{1, "a batch needs its revision", "internal/front TestBadMessagesFailAloneAndReachNothing", []cut{
		{"mcp/front", "«s.negotiated().Version != batchVersion»", "false"}}},
	{1, "a second name is refused", "e2e TestNoMessageGetsAWritePastTheGate", []cut{
		{"mcp/front", "«strings.EqualFold(member.Name, key)»", "false"}}},

	{2, "a write is recorded first", "e2e TestWriteIsRecordedBeforeItIsSentAndUncertainIfItsOwnerDies", []cut{
		{"gate", "«!a.call.Governed()» && a.withinRate()", "true"}}},
	{2, "a claim that failed sends nothing", "e2e TestClaimThatFailsHalfwaySendsNothing", []cut{
		{"gate", "«err == nil» && e.claim != nil", "true"}}},
	{2, "a commit is synced", "e2e TestCrashes", []cut{
		{"store", `«"synchronous(FULL)"»`, `"synchronous(NORMAL)"`}}},

	{3, "the stored bytes are sent", "e2e TestStoredBytesAreWhatIsSent", []cut{
		{"gate", "k.Tool, «k.Payload.Params», k.Facts.Args", `k.Payload.Params.With("arguments", func() []byte { v := k.Payload.Arguments().Clone(); v.Canonicalize(); return v }())`}}},
	{3, "they match the signed digest", "internal/approval TestEveryStoredFormatStillOpensWhole", []cut{
		{"approval", "«key.Digest(c.ID, payload.Arguments()) == c.ArgumentsDigest»", "true"}}},
	{3, "the instance is the same", "e2e TestAnotherInstanceCannotSendACall", []cut{
		{"gate", "(l == nil || «!l.ledTo(c.Instance)»)", "false"},
		{"gate", "«a.route.instance.ID != c.Instance»", "false"}}},
	{3, "the tools are listed again", "e2e TestChangeAfterApprovalInvalidatesTheRequest", []cut{
		{"gate", "a.route.look(ctx, «catalog.Now»); refusal", "catalog.ForRead"}}},
	{3, "the definition is the same", "e2e TestApprovalDoesNotCoverAnotherAcceptedDefinition", []cut{
		{"gate", "«a.pinned.Pin.Digest != c.ToolDigest»", "false"}}},
	{3, "the preview is the same", "e2e TestChangeAfterApprovalInvalidatesTheRequest", []cut{
		{"gate", "«a.recheckPreview(ctx)»", "nil"}}},

	{4, "a twin joins", "e2e TestTwinOfACallBeingSentJoinsIt", []cut{
		{"gate", "tx.LatestTwin(«c.Twin»)", `"none"`}}},
	{4, "an approval is spent", "e2e TestSpentApprovalCannotBeRevivedInTheDatabase", []cut{
		{"gate", "if «spent» {", "false"}}},
	{4, "no answer is uncertain", "e2e TestWriteWithNoClearAnswerIsUncertainAndNotRetried", []cut{
		{"writer", "end := End{«call.Uncertain»,", "call.NotSent"}}},
	{4, "a dead sender's call is uncertain", "e2e TestWriteIsRecordedBeforeItIsSentAndUncertainIfItsOwnerDies", []cut{
		{"store", `«call.Uncertain», call.CodeOutcomeUncertain, "the process`, "call.NotSent"}}},

	{5, "a row is no approval", "e2e TestApprovalsWrittenIntoTheDatabaseSendNothing", []cut{
		{"gate", "«a.stillApproved(k)»", "nil"}}},
	{5, "a signature is verified", "e2e TestApprovedCallIsSentOnlyWithItsSignature", []cut{
		{"approval", "Signatory(d.Signature, d.Statement); «err != nil»", "false"}}},
	{5, "a signature is for one call", "e2e TestApprovalsWrittenIntoTheDatabaseSendNothing", []cut{
		{"approval", "«d.Statement != k.statement(d.Approver, s.Answer, s.SignedAt)»", "false"}}},
	{5, "a passphrase comes from the terminal", "e2e TestShellWithoutThePassphraseCanSignNothing", []cut{
		{"terminal", "func Secret(prompt string) ([]byte, error) {\n\tt, err := open()\n\tif err != nil {«»", `all, _ := io.ReadAll(os.Stdin); line, _, _ := strings.Cut(string(all), "\n"); return []byte(line), nil`}}},
	{5, "a policy needs its admins", "e2e TestOneApproverOfTwoCannotRemoveAQuorum", []cut{
		{"authority", "«s.File.AdminDemand().Quorum»", "1"}}},

	{6, "a request expires", "e2e TestApprovalThatIsNotCollectedExpires", []cut{
		{"store", "case «c.Overdue(tx.Now)»:", "false"}}},
	{6, "a changed tool is refused", "e2e TestChangedToolIsRefusedUntilAcceptedAndTheOthersWork", []cut{
		{"gate", "«t.Status == catalog.Reworded && class != call.Read»", "false"},
		{"gate", "«t.Status == catalog.Changed»", "false"}}},
	{6, "arguments match the schema", "e2e TestBadArgumentsAreRefusedAndRecorded", []cut{
		{"gate", "«a.pinned.CheckArguments(sent)»", "nil"}}},
	{6, "arguments are strict JSON", "internal/wire TestDecodeRefusesWhatParsersDisagreeOn", []cut{
		{"lib/wire", "«newReader(data)»", "newReader(data, lenient...)"}}},
	{6, "a deny that errors denies", "e2e TestRuleThatErrorsCountsTheStrictWay", []cut{
		{"policy", "r.Verdict == call.Deny && (matched || «failed»)", "false"}}},
	{6, "an unknown tool is refused", "e2e TestUnknownToolIsRefusedEvenIfAGlobWouldAllowIt", []cut{
		{"gate", `«»return nil, call.Refuse(call.CodeUnknownTool, "the server offers`, "return inventory.Tools[0], nil"}}},

	// This promise is kept by code that is absent, so the cuts add it.
	{7, "an annotation allows nothing", "e2e TestDefaultsPassReadsAndStagesAndHoldTheRest", []cut{
		{"gate", "«»if shown := a.tool.Shown", `if a.pinned.Pin.Object.Object("annotations").True("readOnlyHint") { c.Verdict = call.Allow }`}}},
	{7, "a name allows nothing", "e2e TestDefaultsPassReadsAndStagesAndHoldTheRest", []cut{
		{"gate", "«»if shown := a.tool.Shown", `if c.Class == "" && c.Tool[:5] == "list_" { c.Verdict = call.Allow }`}}},

	{8, "a refusal's detail is not recorded", "e2e TestPayloadsAppearInNoLogRecordOrPlainFile", []cut{
		{"gate", "= refusal.Code, «refusal.Reason»", "refusal.Error()"}}},
	{8, "a server's error is not recorded", "e2e TestPayloadsAppearInNoLogRecordOrPlainFile", []cut{
		{"writer", "tx.Move(c, end.State, end.Code, «end.Reason»)", "end.Reason+end.Detail"}}},
	{8, "a digest is salted", "e2e TestRecordHoldsShownFieldsAndASaltedDigest", []cut{
		{"store/statekey", `k.Tag("salt", []byte(«callID»))`, `""`}}},

	{9, "a result keeps unknown members", "e2e TestUnknownMembersAndContentArriveUnchanged", []cut{
		{"gate", "withCallMeta(«reply.Result», nil)", `wire.Object{{Name: "content", Value: reply.Result.Get("content")}}`}}},
	{9, "a write keeps others' _meta", "e2e TestOnlyTheGateSetsItsMetaKey", []cut{
		{"gate", "«meta».With(MetaKey, ours.Value())", "nil"}}},

	{10, "the policy can make a server advisory", "internal/mode TestInPolicy", []cut{
		{"sandbox/mode", "«call.CauseNoWriteCredential»", `""`}}},
	{10, "the process can make it advisory", "e2e TestModeFollowsTheFacts", []cut{
		{"gate", "«r.reach.Cause()»", `""`}}},
}
