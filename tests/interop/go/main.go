// The Go client, told what to do by one JSON object on each line, as java/Clients.java is.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sort"
	"sync"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

type order struct {
	Command, Namesrv, Name, Group, Topic, Tag, Tags, Transaction string
	Topics                                                       []string
	Count, Delay                                                 int
}

type member struct {
	sync.Mutex
	client   rocketmq.PushConsumer
	queues   []string
	received int
}

type result = map[string]any

var (
	sender  rocketmq.Producer
	teller  rocketmq.TransactionProducer
	members = map[string]*member{}
)

func label(queue *primitive.MessageQueue) string {
	return fmt.Sprintf("%s:%d", queue.BrokerName, queue.QueueId)
}

type committer struct{}

func (committer) ExecuteLocalTransaction(*primitive.Message) primitive.LocalTransactionState {
	return primitive.CommitMessageState
}

func (committer) CheckLocalTransaction(*primitive.MessageExt) primitive.LocalTransactionState {
	return primitive.CommitMessageState
}

func commit(o order) (result, error) {
	if teller == nil {
		made, err := rocketmq.NewTransactionProducer(committer{}, producer.WithNameServer([]string{o.Namesrv}),
			producer.WithGroupName("tellers"), producer.WithInstanceName("teller"))
		if err != nil {
			return nil, err
		}
		teller = made
		if err := teller.Start(); err != nil {
			return nil, err
		}
	}
	message := primitive.NewMessage(o.Topic, []byte("paid"))
	if o.Delay > 0 {
		message.WithDelayTimeLevel(o.Delay)
	}
	answer, err := teller.SendMessageInTransaction(context.Background(), message)
	if err != nil {
		return nil, err
	}
	return result{"sent": map[string]int{label(answer.MessageQueue): 1}}, nil
}

func send(o order) (result, error) {
	if o.Transaction == "commit" {
		return commit(o)
	}
	if sender == nil {
		made, err := rocketmq.NewProducer(producer.WithNameServer([]string{o.Namesrv}), producer.WithGroupName("gophers"))
		if err != nil {
			return nil, err
		}
		sender = made
		if err := sender.Start(); err != nil {
			return nil, err
		}
	}
	sent := map[string]int{}
	for number := 0; number < o.Count; number++ {
		message := primitive.NewMessage(o.Topic, []byte(fmt.Sprint("message ", number))).WithTag(o.Tag)
		answer, err := sender.SendSync(context.Background(), message)
		if err != nil {
			return nil, err
		}
		sent[label(answer.MessageQueue)]++
	}
	return result{"sent": sent}, nil
}

func join(o order) (err error) {
	m := &member{}
	share := func(group, me string, all []*primitive.MessageQueue, everyone []string) []*primitive.MessageQueue {
		mine := consumer.AllocateByAveragely(group, me, all, everyone)
		if len(all) > 0 && all[0].Topic == o.Topics[0] {
			m.Lock()
			defer m.Unlock()
			m.queues = []string{}
			for _, queue := range mine {
				m.queues = append(m.queues, label(queue))
			}
			sort.Strings(m.queues)
		}
		return mine
	}
	m.client, err = rocketmq.NewPushConsumer(consumer.WithNameServer([]string{o.Namesrv}),
		consumer.WithGroupName(o.Group), consumer.WithInstance(o.Name), consumer.WithStrategy(share))
	if err != nil {
		return err
	}
	count := func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		m.Lock()
		defer m.Unlock()
		m.received += len(messages)
		return consumer.ConsumeSuccess, nil
	}
	if err = m.client.Subscribe(o.Topics[0], consumer.MessageSelector{Type: consumer.TAG, Expression: o.Tags}, count); err != nil {
		return err
	}
	members[o.Name] = m
	return m.client.Start()
}

func obey(o order) (result, error) {
	switch o.Command {
	case "send":
		return send(o)
	case "consumer add":
		return result{}, join(o)
	case "consumer stop":
		return result{}, members[o.Name].client.Shutdown()
	case "show consumer":
		m := members[o.Name]
		m.Lock()
		defer m.Unlock()
		return result{"queues": m.queues, "received": m.received}, nil
	}
	return nil, fmt.Errorf("unknown command %s", o.Command)
}

func main() {
	rlog.SetLogLevel("error")
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var o order
		if in.Decode(&o) != nil {
			return
		}
		answer, err := obey(o)
		if err != nil {
			answer = result{"error": result{"code": -1, "message": err.Error()}}
		}
		out.Encode(answer)
	}
}
