package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"path/filepath"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writehold/writehold/changetoken"
	"github.com/writehold/writehold/changetoken/mcpsdk"
)

const instructions = "The books of a made-up company, in euros. A change takes two steps: draft it, which commits nothing, " +
	"then post or release the draft by its id. No real money moves."

// Serve answers MCP on standard input and output until the client leaves or
// ctx ends. It creates the books at dbPath if there are none. gatewayURL may be empty.
func Serve(ctx context.Context, dbPath, gatewayURL string) error {
	db, err := open(ctx, dbPath)
	if err != nil {
		return err
	}
	defer db.Close()
	return newServer(db, newGuard(db, dbPath, gatewayURL)).Run(ctx, &mcp.StdioTransport{})
}

func newServer(db *sql.DB, guard *changetoken.Guard) *mcp.Server {
	s := mcp.NewServer(&mcp.Implementation{Name: "ledger", Title: "Demo ledger", Version: "1.0.0"}, &mcp.ServerOptions{Instructions: instructions})
	s.AddReceivingMiddleware(mcpsdk.Middleware(guard))
	reads := &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}
	adds := &mcp.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(false)}

	addTool(s, db, books.trialBalance, mcp.Tool{
		Name: "get_trial_balance", Title: "Get the trial balance", Annotations: reads,
		Description: "Lists every account with its code and balance in euros. Drafts do not count until they are posted.",
	})
	addTool(s, db, books.searchSuppliers, mcp.Tool{
		Name: "search_suppliers", Title: "Search suppliers", Annotations: reads,
		Description: "Finds suppliers by name or id, with their bank accounts and what they are owed.",
	})
	addTool(s, db, books.getDraft, mcp.Tool{
		Name: "get_draft", Title: "Get a draft", Annotations: reads,
		Description: "Shows a journal or payment batch: its date, total and lines, and whether it is posted.",
	})
	addTool(s, db, books.getReversal, mcp.Tool{
		Name: "get_reversal", Title: "Get a journal's reversal", Annotations: reads,
		Description: "Shows the journal that would reverse a posted one, or that has.",
	})
	addTool(s, db, books.draftJournal, mcp.Tool{
		Name: "draft_journal_entry", Title: "Draft a journal entry", Annotations: adds,
		Description: "Prepares a journal whose debits equal its credits, and returns its id. The books do not change until post_journal_entry. " +
			"A draft cannot be edited; make another.",
	})
	addTool(s, db, books.draftBatch, mcp.Tool{
		Name: "draft_payment_batch", Title: "Draft a payment batch", Annotations: adds,
		Description: "Prepares payments to suppliers from the bank account, and returns the batch's id. Nothing is paid until release_payment_batch.",
	})
	addTool(s, db, books.postJournal, mcp.Tool{
		Name: "post_journal_entry", Title: "Post a journal entry", Annotations: adds,
		Description: "Posts a drafted journal to the books. A draft posts once, and only a reversing journal undoes it.",
	})
	addTool(s, db, books.reverseJournal, mcp.Tool{
		Name: "reverse_journal_entry", Title: "Reverse a journal entry", Annotations: adds,
		Description: "Posts the opposite of a posted journal, on the same date. Both stay in the books. A journal is reversed once.",
	})
	addTool(s, db, books.releaseBatch, mcp.Tool{
		Name: "release_payment_batch", Title: "Release a payment batch",
		Annotations: &mcp.ToolAnnotations{DestructiveHint: new(true), OpenWorldHint: new(true)},
		Description: "Pays a drafted batch to the suppliers' current bank accounts and posts it to the books. A batch is released once, and cannot be recalled.",
	})
	addTool(s, db, books.updateBankDetails, mcp.Tool{
		Name: "update_supplier_bank_details", Title: "Change a supplier's bank details",
		Annotations: &mcp.ToolAnnotations{DestructiveHint: new(true), IdempotentHint: true, OpenWorldHint: new(false)},
		Description: "Replaces a supplier's bank account. Every later payment to the supplier goes there, including batches already drafted.",
	})
	return s
}

// addTool runs each call in one transaction, so a tool error changes nothing.
func addTool[In, Out any](s *mcp.Server, db *sql.DB, work func(books, In) (Out, error), tool mcp.Tool) {
	tool.InputSchema, tool.OutputSchema = schemaOf[In](), schemaOf[Out]()
	mcp.AddTool(s, &tool, func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		// Encoded here, since the SDK would sort the keys of what an approver reads.
		var answer json.RawMessage
		err := transact(ctx, db, func(b books) error {
			out, err := work(b, in)
			if err == nil {
				answer, err = json.Marshal(out)
			}
			return err
		})
		return &mcp.CallToolResult{StructuredContent: answer, Content: []mcp.Content{&mcp.TextContent{Text: string(answer)}}}, nil, err
	})
}

func schemaOf[T any]() *jsonschema.Schema {
	schema, err := jsonschema.For[T](&jsonschema.ForOptions{
		TypeSchemas: map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[Money](): {Type: "number"}},
	})
	if err != nil {
		panic(err) // T is one of this package's types
	}
	forbidNullLists(schema)
	return schema
}

// forbidNullLists turns the inferred "null or array" into "array": no list
// here is ever null, and some hosts cannot read a choice of types.
func forbidNullLists(schema *jsonschema.Schema) {
	for _, property := range schema.Properties {
		if property.Items != nil {
			property.Type, property.Types = "array", nil
		}
	}
}

// Audience is what a policy's change_token must name.
const Audience = "demo-ledger"

// KeysFile, beside the books, holds what `writehold token keys` prints.
const KeysFile = "keys.json"

// newGuard asks a token of every tool that can change the books. With a gateway's
// URL it gets the keys and redeems there; without, it needs nothing to be running.
func newGuard(db *sql.DB, dbPath, gatewayURL string) *changetoken.Guard {
	guard := &changetoken.Guard{
		Verifier: changetoken.Verifier{Audience: Audience},
		Reads: []string{
			"get_trial_balance", "search_suppliers", "get_draft", "get_reversal",
			"draft_journal_entry", "draft_payment_batch", // a draft commits nothing
		},
	}
	if gatewayURL != "" {
		gateway := &changetoken.Gateway{URL: gatewayURL}
		guard.Keys, guard.Redeem = gateway.Keys, gateway.Redeem
		return guard
	}
	guard.Keys = changetoken.File(filepath.Join(filepath.Dir(dbPath), KeysFile))
	// Committed before the write, so that a token stays spent even if its call fails.
	guard.Redeem = func(ctx context.Context, _ string, claims *changetoken.Claims) error {
		result, err := db.ExecContext(ctx, `INSERT INTO spent_tokens VALUES (?) ON CONFLICT DO NOTHING`, claims.ID)
		if err != nil {
			return err
		}
		if added, _ := result.RowsAffected(); added != 1 {
			return changetoken.ErrSpent
		}
		return nil
	}
	return guard
}
